package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// machines adds what the driver would do to get from what is built to the next revision, or why it cannot. The current one may be nil.
func (o *outcome) machines(ctx context.Context, at v1.Position, built *blueprint.Blueprint, ask Forecaster, current, next *revision.Revision) error {
	was, is := cmp.Or(o.prior, &render.Spec{}).Machines, o.Spec.Machines
	switch {
	case current != nil && (was.Driver() != is.Driver() || (current.Blueprint == nil) != (next.Blueprint == nil)):
		o.refuse(at, "a cluster cannot change its driver; delete it with --forget, and create it again")
		return nil
	case was == is:
		return nil
	case is.Driver() == v1.DriverKubeadm:
		wanted, err := blueprint.Parse(next.Blueprint)
		if err != nil {
			return err
		}
		o.build(at, built, wanted)
		was.Version = cmp.Or(built, wanted).Version
	default:
		o.forecast(ctx, at, ask, next)
	}
	if len(o.changes) == 0 { // It all comes from the profile.
		o.changes = []objectDiff{{ObjectChange: MachinesChange(), forDriver: true}}
	}
	if was.Version != "" && was.Version != is.Version {
		o.notices = append(o.notices, v1.Notice{Kind: v1.NoticeIrreversible, Message: "upgrading Kubernetes cannot be undone"})
	}
	return nil
}

func (o *outcome) refuse(at v1.Position, why string) {
	o.problems.Merge(o.Spec.Attribute(v1.Problems{v1.NewProblem(at, "", "%s", why)}))
}

func (o *outcome) build(at v1.Position, built, wanted *blueprint.Blueprint) {
	for _, why := range blueprint.Refusals(built, wanted) {
		o.refuse(at, why)
	}
	o.steps = blueprint.Steps(built, wanted)
	n := len(wanted.With(blueprint.ControlPlane))
	if built != nil && n%2 == 0 {
		o.problems.Merge(
			v1.Problems{
				{
					Position: at,
					Cluster:  o.Spec.Name,
					Warning:  true,
					Message:  fmt.Sprintf("%d control planes are no safer than %d; go on to an odd number", n, n-1),
				},
			},
		)
	}
}

// MachinesChange stands for steps on machines that no object shows.
func MachinesChange() v1.ObjectChange {
	return v1.ObjectChange{Action: v1.ActionUpdate, ObjectID: v1.ObjectID{Kind: "Machines"}, Fields: []v1.FieldChange{}}
}

func (p *Plan) addSteps(cluster string, steps []string) {
	if steps == nil {
		return
	}
	key := strings.Join(steps, "\n")
	_, known := p.steps[key]
	if !known {
		p.steps[key] = len(p.Steps)
		p.Steps = append(p.Steps, v1.DriverSteps{Steps: steps})
	}
	group := &p.Steps[p.steps[key]]
	group.Clusters = append(group.Clusters, cluster)
}

// isMachine reports whether an object stands for one or more machines.
func isMachine(id v1.ObjectID) bool {
	switch id.APIGroup {
	case "cluster.x-k8s.io":
		return slices.Contains([]string{"Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool"}, id.Kind)
	case "controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io":
		return !strings.HasSuffix(id.Kind, "Template")
	case "deckhouse.io":
		return id.Kind == "StaticInstance" || id.Kind == "NodeGroup"
	}
	return id.Kind == "SSHHost"
}

// replacesControlPlane reports whether a change is to a field that a KubeadmControlPlane makes its machines from.
func replacesControlPlane(change v1.ObjectChange) bool {
	return change.Is("controlplane.cluster.x-k8s.io", "KubeadmControlPlane") && slices.ContainsFunc(change.Fields, func(field v1.FieldChange) bool {
		return slices.ContainsFunc([]string{"/spec/version", "/spec/kubeadmConfigSpec", "/spec/machineTemplate/spec/infrastructureRef"},
			func(outer string) bool { return tree.Within(field.Path, outer) })
	})
}

// hostOf returns the address that tells an SSHHost from the others, unless that is secret.
func hostOf(object v1.Object) string {
	if object.Kind != "SSHHost" || slices.ContainsFunc(object.Secrets, func(secret string) bool { return tree.Within("/host", secret) }) {
		return ""
	}
	return gjson.GetBytes(object.JSON, "host").Str
}

// shrinks reports whether a document asks for fewer machines than it
// did: fewer replicas of some pool, or none of a pool that it had.
func shrinks(before, after v1.Object) bool {
	left := pools(gjson.ParseBytes(after.JSON), "", map[string]int64{})
	for pool, replicas := range pools(gjson.ParseBytes(before.JSON), "", map[string]int64{}) {
		if left[pool] < replicas {
			return true
		}
	}
	return false
}

func pools(value gjson.Result, place string, found map[string]int64) map[string]int64 {
	for key, inner := range value.ForEach {
		if key.Str == "replicas" && inner.Type == gjson.Number {
			found[place] = inner.Int()
		} else if inner.Type == gjson.JSON {
			within := place + "/" + cmp.Or(key.Str, inner.Get("name").Str, key.String())
			if strings.HasSuffix(place, "/workers/machineDeployments") || strings.HasSuffix(place, "/workers/machinePools") {
				found[within] = 1 // An autoscaler's pool has no replicas here.
			}
			pools(inner, within, found)
		}
	}
	return found
}
