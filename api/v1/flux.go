package v1

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/render/flux"
)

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
	Files flux.Files `json:"files" doc:"The files of its manifests.tar.gz, by name."`
}

// FluxUpdate moves clusters to the newest release that their instances allow.
type FluxUpdate struct {
	Clusters []string `json:"clusters,omitempty" doc:"Left out, all that run Flux."`
	Selector string   `json:"selector,omitempty"`
}
