package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/progress"
)

// New returns a plan that changes nothing.
func New() *Plan {
	return &Plan{
		PlanSummary: v1.PlanSummary{Blocked: []v1.BlockedCluster{}, Groups: []v1.ChangeGroup{}},
		Namespaces:  sets.New[string](), versions: sets.New[v1.TemplateRef](), notices: map[v1.Notice]int{}, steps: map[string]int{},
	}
}

// Of returns the plan of an add-on, which it adds if there is none. For "" it returns the plan itself.
func (p *Plan) Of(addon string) *Plan {
	if addon == p.Addon {
		return p
	}
	i, found := slices.BinarySearchFunc(p.AddonPlans, addon, func(other *Plan, name string) int { return strings.Compare(other.Addon, name) })
	if !found {
		p.AddonPlans = slices.Insert(p.AddonPlans, i, New())
		p.AddonPlans[i].Addon = addon
	}
	return p.AddonPlans[i]
}

// All returns the plan, then those of the add-ons.
func (p *Plan) All() []*Plan { return append([]*Plan{p}, p.AddonPlans...) }

// Idle reports whether the plan has nothing to do and nothing to refuse.
func (p *Plan) Idle() bool { return p.Empty() && len(p.Blocked) == 0 }

// collect works out the clusters on all cores, and takes their outcomes in order.
func collect[C any](ctx context.Context, clusters []C, work func(C) []outcome) (*Plan, error) {
	p := New()
	for _, results := range progress.MapClusters(ctx, "Planned", clusters, work) {
		if err := ctx.Err(); err != nil {
			return nil, fmt.Errorf("plan the clusters: %w", err)
		}
		for _, result := range results {
			if result.err != nil {
				return nil, fmt.Errorf("plan cluster %s: %w", result.Spec.Cluster(), result.err)
			}
			p.Of(result.planName).add(result)
		}
	}
	for _, each := range p.All() {
		each.Groups, each.Declared = each.grouping.List(), each.declared.list
	}
	return p, nil
}

func (p *Plan) add(result outcome) {
	name, addon := result.Spec.Cluster(), result.Spec.AddonName()
	p.Warnings.Merge(result.problems.Warnings())
	p.versions.Insert(result.Spec.Template)
	if addon != "" {
		result.describeAddon()
	}

	switch {
	case result.problems.Failed():
		p.Blocked = append(p.Blocked, v1.BlockedCluster{Cluster: name, Addon: addon, Errors: result.problems.Errors()})
		return
	case len(result.changes) > 0:
		p.grouping.Add(changesOf(result.changes), result.Spec, result.prior)
		for _, change := range result.changes {
			p.Namespaces.Insert(revision.NamespaceOf(change.ObjectID))
		}
	case result.prior != nil && !result.changed:
		p.addSettled(result)
		return
	case result.prior != nil && !result.FollowsCluster:
		p.Unchanged++
		p.SpecOnly = appendOnce(p.SpecOnly, name)
	}

	p.Parts = append(p.Parts, result.Part)
	p.addSteps(name, result.steps)
	if addon != "" {
		p.addAddonChange(result)
	} else if result.prior == nil {
		p.Created = append(p.Created, name)
	}
	p.ApprovalReason = cmp.Or(p.ApprovalReason, result.approvalReason)
	// Leaving manual mode is itself a change that waits.
	if result.Spec.Manual() || addon == "" && result.prior.Manual() {
		p.Manual = appendOnce(p.Manual, name)
	}
	p.lostByUpgrade = append(p.lostByUpgrade, result.lostByUpgrade...)
	p.declared.add(name, result.declared)
	p.addNotices(name, result.notices)
}

// appendOnce adds a cluster to a list, unless another of its units has just done so.
func appendOnce(clusters []string, name string) []string {
	if len(clusters) > 0 && clusters[len(clusters)-1] == name {
		return clusters
	}
	return append(clusters, name)
}

// addSettled keeps only the notices that tell why a unit does not change.
func (p *Plan) addSettled(result outcome) {
	p.Settled = append(p.Settled, result.Part)
	if result.FollowsCluster {
		return
	}
	p.Unchanged++
	p.addNotices(result.Spec.Cluster(), slices.DeleteFunc(slices.Clone(result.notices), func(n v1.Notice) bool {
		return n.Kind != v1.NoticeHiddenByPatch && n.Message != result.Spec.Exception()
	}))
}

func (p *Plan) addNotices(name string, notices []v1.Notice) {
	for _, notice := range notices {
		i, known := p.notices[notice]
		if !known {
			i = len(p.Notices)
			p.notices[notice] = i
			p.Notices = append(p.Notices, v1.PlanNotice{Notice: notice})
		}
		p.Notices[i].Clusters = appendOnce(p.Notices[i].Clusters, name)
	}
}

// describeAddon has an add-on's outcome say which add-on it is about, wherever the plan does not.
func (o *outcome) describeAddon() {
	addon := o.Spec.AddonName()
	o.notices = slices.Clone(o.notices)
	if o.FollowsCluster {
		o.declared = slices.Clone(o.declared)
		for i := range o.declared {
			o.declared[i].Addon = addon
		}
		for i, notice := range o.notices {
			if notice.Kind != v1.NoticeMove {
				o.notices[i].Message = "add-on " + addon + ": " + notice.Message
			}
		}
	}
	if exception := o.Spec.Exception(); exception != "" {
		o.notices = append(o.notices, v1.Notice{Kind: v1.NoticeAdvice, Message: exception})
	}
	for i, change := range o.changes {
		if change.Note == mostObjectsGo {
			o.changes[i].Note = "more than half of the add-on's objects go"
		}
	}
}

// addAddonChange notes that an add-on comes, changes or goes in a cluster. Going always waits for approval.
func (p *Plan) addAddonChange(result outcome) {
	change := v1.PlanAddon{Name: result.Spec.AddonName(), Action: v1.AddonConfigure}
	had, gets := result.prior.Installed(), result.Spec.Installed()
	switch {
	case had && gets:
		change.Action, change.Version = v1.AddonUpdate, result.Spec.Template.Version
	case gets:
		change.Action, change.Version = v1.AddonInstall, result.Spec.Template.Version
	case had:
		change.Action = v1.AddonRemove
		p.ApprovalReason = cmp.Or(p.ApprovalReason, "it removes add-on "+change.Name)
	}

	i := slices.IndexFunc(p.AddonChanges, func(other v1.PlanAddon) bool {
		return other.Name == change.Name && other.Action == change.Action && other.Version == change.Version
	})
	if i < 0 {
		i = len(p.AddonChanges)
		p.AddonChanges = append(p.AddonChanges, change)
	}
	p.AddonChanges[i].Clusters = append(p.AddonChanges[i].Clusters, result.Spec.Cluster())
}
