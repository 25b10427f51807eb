package compose

import (
	"cmp"
	"context"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

type readinessCheck struct {
	v1.Source `json:"-"`

	Type           string `json:"type" required:"true" enum:"MatchString,MatchInteger,MatchTrue,MatchFalse,MatchCondition,NonEmpty,None"`
	FieldPath      string `json:"fieldPath"`
	MatchString    string `json:"matchString"`
	MatchInteger   int    `json:"matchInteger"`
	MatchCondition struct {
		Type   string `json:"type" required:"true"`
		Status string `json:"status" required:"true" enum:"True,False,Unknown"`
	} `json:"matchCondition"`
}

func (c readinessCheck) check() v1.Problems {
	fields, special := map[string][]string{
		"MatchString":    {"fieldPath", "matchString"},
		"MatchInteger":   {"fieldPath", "matchInteger"},
		"MatchCondition": {"matchCondition"},
		"None":           nil,
	}[c.Type]
	if !special {
		fields = []string{"fieldPath"}
	}
	return need(c.Source, "a readiness check of type "+c.Type, fields...)
}

// isReady reports whether all checks pass. With none, the condition Ready decides.
func isReady(object Object, checks []readinessCheck) (bool, error) {
	for _, c := range checks {
		passes, err := c.passes(object)
		if err != nil || !passes {
			return false, err
		}
	}
	return len(checks) > 0 || health.Condition(view(object), "Ready"), nil
}

func (c readinessCheck) passes(object Object) (bool, error) {
	switch c.Type {
	case "None":
		return true, nil
	case "MatchCondition":
		status := cmp.Or(textAt(FindCondition(object, c.MatchCondition.Type), "status"), "Unknown")
		return status == c.MatchCondition.Status, nil
	}
	value, err := fieldpath.Pave(object).GetValue(c.FieldPath)
	switch {
	case fieldpath.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, err
	case c.Type == "NonEmpty":
		return true, nil
	}
	wanted := map[string]any{
		"MatchString": c.MatchString, "MatchInteger": int64(c.MatchInteger), "MatchTrue": true, "MatchFalse": false,
	}[c.Type]
	is := tree.From(value, v1.Position{}).Kind
	want := tree.From(wanted, v1.Position{}).Kind
	if is != want {
		return false, fmt.Errorf("%s is %s, not %s", c.FieldPath, is, want)
	}
	return value == wanted, nil
}

// autoReady is the function auto-ready. It decides for the resources whose readiness no earlier function has set.
func autoReady(_ context.Context, request *Request) (*Response, error) {
	response := request.respond()
	for name, resource := range response.Desired.Resources {
		observed, exists := request.Observed.Resources[name]
		if exists && resource.Ready == "" && looksReady(observed.Object) {
			resource.Ready = Ready
			response.Desired.Resources[name] = resource
		}
	}
	return response, nil
}

// looksReady judges Kubernetes' own kinds as the agent does, and all others by their condition Ready.
func looksReady(object Object) bool {
	kind := view(object).GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		return health.Condition(view(object), "Ready")
	}
	if kind.Kind == "Ingress" || kind.Kind == "Service" && textAt(object, "spec", "type") == "LoadBalancer" {
		addresses, _ := valueAt(object, "status", "loadBalancer", "ingress").([]any)
		return len(addresses) > 0
	}
	state, _ := health.Judge{}.Of(view(object), health.Evidence{})
	return state == v1.HealthHealthy
}
