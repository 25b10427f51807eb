package flux

import (
	"cmp"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

type syncSpec struct {
	Name       string `json:"name"`
	Interval   string `json:"interval"`
	Kind       string `json:"kind" required:"true" enum:"GitRepository,OCIRepository,Bucket"`
	URL        string `json:"url" required:"true"`
	Ref        string `json:"ref" required:"true"`
	Path       string `json:"path" required:"true"`
	PullSecret string `json:"pullSecret"`
	Provider   string `json:"provider" enum:"generic,aws,azure,gcp,github"`

	interval time.Duration
}

// sync returns the source that Flux pulls from, and the Kustomization that applies it.
func (i *installation) sync(in *Instance) []Object {
	s := in.Sync
	if s == nil {
		return nil
	}
	name := cmp.Or(s.Name, in.namespace)
	object := func(component, kind string, spec fields) *v1.Node {
		return over(nil, fields{
			"apiVersion": i.release.apiVersion(component, kind),
			"kind":       kind,
			"metadata":   fields{"name": name},
			"spec":       spec,
		})
	}
	from := fields{"interval": s.interval.String()}
	address := "url"
	switch s.Kind {
	case "GitRepository":
		from["ref"] = fields{"name": s.Ref}
	case "OCIRepository":
		from["ref"] = fields{"tag": s.Ref}
		if strings.HasPrefix(s.Ref, "sha256:") {
			from["ref"] = fields{"digest": s.Ref}
		}
	case "Bucket":
		from["bucketName"] = s.Ref
		address = "endpoint"
	}
	if s.PullSecret != "" {
		from["secretRef"] = fields{"name": s.PullSecret}
	}
	if s.Provider != "" {
		from["provider"] = s.Provider
	}
	apply := fields{
		"interval": "10m0s", "path": s.Path, "prune": true, "sourceRef": fields{"kind": s.Kind, "name": name},
	}
	if in.Cluster.Multitenant { // The default account is the tenants', which may do nothing here.
		apply["serviceAccountName"] = kustomize
	}
	url := in.Node.Get("spec", "sync", "url") // The node, since it may be marked as a secret.
	return []Object{
		{Root: object(source, s.Kind, from).Set(url, "spec", address), field: "sync"},
		{Root: object(kustomize, "Kustomization", apply), field: "sync"},
	}
}
