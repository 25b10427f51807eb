package v1

import (
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Profile is a stored profile, with passwords masked. The default one is filled in.
type Profile struct {
	document.Profile
	Status ProfileStatus `json:"status"`
}

// ProfileStatus tells whether a profile can be chosen, and who has it.
type ProfileStatus struct {
	Manifests profile.ManifestsStatus `json:"extraManifestsStatus"`
	Clusters  int                     `json:"clusters"`
	Behind    []string                `json:"behind,omitempty" doc:"The clusters that have an earlier state of it."`
}

// ManifestSecret is a stored Secret without its content.
type ManifestSecret struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Keys   []string          `json:"keys"`
}

// Refresh gives clusters their profiles as those are now.
type Refresh struct {
	Clusters []string `json:"clusters,omitempty"`
	Profile  string   `json:"profile,omitempty" doc:"All clusters that have this profile."`
}
