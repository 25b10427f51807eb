package syncer

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// outcome is the plans that have come of a batch: at most one of the clusters, and one for each add-on that changes.
type outcome struct {
	plans []*v1.Plan
	// addons are those whose resources are in the batch.
	addons map[string]bool
	// blocked holds the errors of each unit.
	blocked map[string]v1.Problems
}

func newOutcome(batch []*resource, result *v1.Plan) outcome {
	o := outcome{plans: result.Split(), addons: map[string]bool{}, blocked: map[string]v1.Problems{}}
	for _, r := range batch {
		if r.ref.Kind == v1.KindAddon {
			o.addons[r.ref.Name] = true
		}
	}
	for _, plan := range o.plans {
		for _, blocked := range plan.Blocked {
			o.blocked[v1.UnitName(blocked.Cluster, plan.Addon)] = blocked.Errors
		}
	}
	return o
}

// planOf returns the ID of the plan that a resource follows: the first of an add-on that comes of it, or else that of the clusters.
// A cluster that changes itself follows the latter.
func (o outcome) planOf(r *resource) string {
	var ofClusters string
	for _, plan := range o.plans {
		switch {
		case plan.Addon == "" && len(o.plans) > 1 && changesCluster(plan, r):
			return plan.ID
		case plan.Addon == "":
			ofClusters = plan.ID
		case o.comesOf(plan, r):
			return plan.ID
		}
	}
	return ofClusters
}

func changesCluster(plan *v1.Plan, r *resource) bool {
	name := r.ref.Name
	return r.ref.Kind == v1.KindCluster && (slices.Contains(plan.Created, name) || slices.Contains(plan.SpecOnly, name) || plan.ChangesObjectsOf(name))
}

// comesOf reports whether the plan of an add-on carries out what a resource says.
func (o outcome) comesOf(plan *v1.Plan, r *resource) bool {
	switch r.ref.Kind {
	case v1.KindAddon:
		return plan.Addon == r.ref.Name
	case v1.KindTemplate:
		return slices.Contains(plan.Templates, v1.TemplateRef{Name: r.ref.Name, Version: r.version}.String())
	case v1.KindCluster:
		changes := func(change v1.PlanAddon) bool { return slices.Contains(change.Clusters, r.ref.Name) }
		return o.answersFor(r, plan.Addon) && slices.ContainsFunc(plan.AddonChanges, changes)
	default:
		return false
	}
}

// answersFor reports whether a cluster's resource may be why an add-on changes there. Otherwise only the add-on's is.
func (o outcome) answersFor(cluster *resource, addon string) bool {
	return !o.addons[addon] || cluster.hasSettingsFor(addon)
}

// problemsOf returns why the server does not take all that a resource says, or nil.
func (o outcome) problemsOf(r *resource) v1.Problems {
	return slices.Concat(o.refusalOf(r), o.blockedAddonsOf(r))
}

// refusalOf returns why the server does not take a resource, or nil.
func (o outcome) refusalOf(r *resource) (problems v1.Problems) {
	if r.ref.Kind == v1.KindCluster {
		problems = slices.Clone(o.blocked[r.ref.Name])
	}
	for _, plan := range o.plans {
		if plan.NotStarted != "" && o.comesOf(plan, r) {
			problems = append(problems, v1.Problem{Message: plan.NotStarted})
		}
	}
	return problems
}

// blockedAddonsOf returns why an add-on that a resource changes is blocked in some cluster, or nil. The rest of the change goes ahead.
func (o outcome) blockedAddonsOf(r *resource) (problems v1.Problems) {
	for _, plan := range o.plans {
		switch {
		case plan.Addon == "":
		case r.ref.Kind == v1.KindAddon && plan.Addon == r.ref.Name:
			problems = append(problems, plan.Errors()...)
		case r.ref.Kind == v1.KindCluster && o.answersFor(r, plan.Addon):
			problems = append(problems, o.blocked[v1.UnitName(r.ref.Name, plan.Addon)]...)
		}
	}
	return problems
}
