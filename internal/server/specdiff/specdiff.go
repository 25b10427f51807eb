// Package specdiff compares documents setting by setting, for the audit log, the history and the guards against
// overwriting. It compares keyed digests, so what it stores or shows gives no password away.
package specdiff

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/audit"
)

// The inputs of a cluster that are no setting, by their names in its history.
const (
	FluxInput       = "release of Flux"
	KubernetesInput = "Kubernetes for charts"
	// VaultPrefix comes before a reference to Vault.
	VaultPrefix = "fromVault "
)

// Settings holds a digest of each thing that can be set in a document.
type Settings = map[string]string

func digests(key revision.Key, values map[string]any) Settings {
	const length = 16
	settings := make(Settings, len(values))
	for place, value := range values {
		text, _ := json.Marshal(value) // Documents hold only what JSON can.
		settings[place] = key.Digest(text)[:length]
	}
	return settings
}

// OfCluster returns what a cluster's user has set.
func OfCluster(key revision.Key, spec *render.Spec) Settings { return digests(key, spec.Settings()) }

// OfCatalog returns the settings of a catalog, and of those of its records that are in memory.
func OfCatalog(key revision.Key, c *inventory.Catalog, withRecords bool) Settings {
	values := map[string]any{"labels": c.Labels, "title": c.Title, "fields": c.Fields}
	if withRecords {
		for _, record := range c.Records {
			values["record "+record.Name] = record.Answers.Revealed()
		}
	}
	return digests(key, values)
}

// HasRecords reports whether the settings of a catalog include a record.
func HasRecords(settings Settings) bool {
	return len(settings) > len(OfCatalog(nil, &inventory.Catalog{}, false))
}

// OfDocument returns the settings of a policy, a profile or a Secret.
func OfDocument(key revision.Key, doc v1.StoredDocument) Settings {
	spec := tree.From(doc.Content(), v1.Position{}).Sorted()
	return digests(key, map[string]any{"labels": doc.Head().Metadata.Labels, "spec": spec})
}

// Inputs returns a cluster's settings, with what was chosen and generated for it.
func Inputs(key revision.Key, spec *render.Spec) Settings {
	inputs := spec.Settings()
	for name, value := range spec.Generated {
		inputs["generated."+name] = value
	}
	for reference, value := range spec.Vault {
		inputs[VaultPrefix+reference] = value
	}
	for place, value := range map[string]string{
		"profile settings":           spec.Profile.Snapshot,
		"profile values and patches": spec.Profile.Overlay,
		"records":                    spec.Records,
		FluxInput:                    spec.Flux.Version,
		KubernetesInput:              spec.RenderedFor,
	} {
		if value != "" {
			inputs[place] = value
		}
	}
	return digests(key, inputs)
}

// Differing returns the places at which two documents differ, in order.
func Differing(a, b Settings) []string {
	all := Settings{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(place string) bool { return a[place] == b[place] })
}

// Changes compares two specs for people. The first is nil for a new cluster. What may be secret is only named.
func Changes(key revision.Key, before, after *render.Spec) []v1.AuditChange {
	was, inputsBefore := map[string]any{}, Settings{}
	if before != nil {
		was, inputsBefore = before.Settings(), Inputs(key, before)
	} else {
		before = &render.Spec{}
	}
	var changes []v1.AuditChange
	is := after.Settings()
	for _, place := range Differing(inputsBefore, Inputs(key, after)) {
		field, isValue := strings.CutPrefix(place, "values.")
		secret := isValue && (before.Answers[field].Secret || after.Answers[field].Secret)
		// What is no setting was generated, or is a record's. Groups and patches may hold anything.
		opaque := place == "groups" || place == "patches" || place == render.OwnValuesSetting || was[place] == nil && is[place] == nil
		switch {
		case place == FluxInput:
			changes = append(changes, audit.Changed(place, before.Flux.Version, after.Flux.Version))
		case place == KubernetesInput:
			changes = append(changes, audit.Changed(place, before.RenderedFor, after.RenderedFor))
		case secret || opaque:
			changes = append(changes, audit.Hidden(place))
		default:
			changes = append(changes, audit.Changed(place, was[place], is[place]))
		}
	}
	return changes
}
