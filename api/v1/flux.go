package v1

import "time"

// FluxRelease is one whose manifests have been imported.
type FluxRelease struct {
	Version    string    `json:"version"`
	Digest     string    `json:"digest"`
	Author     string    `json:"author"`
	ImportedAt time.Time `json:"importedAt"`
	Clusters   int       `json:"clusters" doc:"How many run it."`
}

// FluxManifests is the content of a release.
type FluxManifests struct {
	Files map[string]string `json:"files" doc:"The files of its manifests.tar.gz, by name."`
}

// FluxUpdate moves clusters to the newest release that their instances allow.
type FluxUpdate struct {
	Clusters []string `json:"clusters,omitempty" doc:"Left out, all that run Flux."`
	Selector string   `json:"selector,omitempty"`
}

// FluxPin is the release that a cluster runs, and what its instance asked for.
type FluxPin struct {
	Version string `json:"version"`
	Range   string `json:"range" doc:"The instance's distribution.version."`
}
