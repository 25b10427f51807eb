package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/addon"
)

// ByCluster returns the units of each cluster: its own template first, if the change reaches that, then its add-ons by name.
// Those of one cluster must be rendered in ReleaseOrder.
func (f *Fleet) ByCluster() [][]*Cluster {
	var all [][]*Cluster
	positions := make(map[string]int, len(f.Clusters))
	for _, c := range f.Clusters {
		i, known := positions[c.Spec.Cluster()]
		if !known {
			i = len(all)
			positions[c.Spec.Cluster()] = i
			all = append(all, nil)
		}
		all[i] = append(all[i], c)
	}
	slices.SortFunc(all, func(a, b []*Cluster) int { return strings.Compare(a[0].Spec.Cluster(), b[0].Spec.Cluster()) })
	return all
}

// ReleaseOrder returns the indexes of one cluster's units, each after those that are released before it.
// An add-on's charts need their CRDs, and the version that the driver builds.
func ReleaseOrder(units []*Cluster) []int {
	order, depths := make([]int, len(units)), make([]int, len(units))
	for i, c := range units {
		order[i], depths[i] = i, len(c.unitsBefore())
	}
	slices.SortStableFunc(order, func(a, b int) int { return depths[a] - depths[b] })
	return order
}

// Forget lets go of what only the renders of the unit's cluster need. A fleet's revisions do not fit in memory together.
func (c *Cluster) Forget() {
	c.Released, c.crds, c.answers, c.formerCharts = nil, nil, nil, nil
}

// PlanName returns the add-on whose plan has the unit, or "" if that of the clusters has it.
// An add-on comes, goes and changes with its cluster if that is new, or gets other labels.
func (c *Cluster) PlanName() string {
	if c.followsCluster {
		return ""
	}
	return c.Spec.AddonName()
}

// Wants reports whether a cluster may yet get objects from an add-on, beyond those of its next revision.
// It may not if the add-on does not select it, or if the change has the add-on's document.
func (c *Cluster) Wants(name string) bool {
	doc := c.fleet.Addons[name]
	return name == "" || addon.For(doc, c.Spec.Labels) != nil && !slices.Contains(c.fleet.Documents, v1.StoredDocument(doc))
}

// keepValues completes the spec of an add-on that the cluster does not get. It keeps all but the records, since its volumes may outlive it.
func (c *Cluster) keepValues() {
	prior := cmp.Or(c.Prior, &Spec{})
	c.Spec.Template, c.Spec.Usage, c.Spec.Vault = prior.Template, prior.Usage, prior.Vault
	c.Spec.Answers = maps.Clone(prior.Answers)
	maps.DeleteFunc(c.Spec.Answers, func(_ string, answer form.Answer) bool { return answer.Catalog != "" })
	c.Spec.Generated = maps.Clone(prior.Generated)
	c.Spec.Observed = leftOver(prior.Observed)
	c.takeClusterValues()
}

// TurnedOff returns the spec that an add-on has once the release that installed it is undone.
func (s *Spec) TurnedOff() *Spec {
	c := &Cluster{Prior: s, Spec: Spec{Name: s.Name, Labels: s.Labels, Addon: &Binding{Off: true, DependsOn: s.Addon.DependsOn}}}
	c.keepValues()
	return &c.Spec
}

// takeClusterValues gives an add-on its cluster's UUID and public key. The private key stays with the cluster's own template.
func (c *Cluster) takeClusterValues() {
	if c.host == nil || c.host.UUID() == "" {
		return
	}
	if c.Spec.Generated == nil {
		c.Spec.Generated = map[string]Generated{}
	}
	key := c.host.Generated[clusterSSHKey]
	c.Spec.Generated[clusterUUID] = c.host.Generated[clusterUUID]
	c.Spec.Generated[clusterSSHKey] = Generated{Kind: key.Kind, Parts: map[string]string{PartPublicKey: key.Parts[PartPublicKey]}}
}

// reported returns what the cluster's agent has last said.
func (c *Cluster) reported() Reported { return c.fleet.Stored.Reported[c.Spec.Cluster()] }

// checkAddon refuses a version, or a cluster, that cannot take an add-on.
func (c *Cluster) checkAddon() {
	if why := c.Version.unfitForAddon(); why != "" {
		c.problems.Add(c.at, "spec.template", "%s", why)
	}
	if c.reported().LacksAddons {
		c.problems.Add(c.at, "", "the cluster's agent is too old for add-ons; upgrade it, or turn the add-on off in this cluster")
	}
}

// confine refuses the objects outside the namespaces that a version is limited to. The agent checks the kinds that only it knows.
func (c renderer) confine(result *revision.Revision) {
	result.Namespaces = c.fleet.Stored.Confined[c.Spec.Template]
	if result.Namespaces == nil {
		return
	}
	const message = "%s was published with a role for %s, and this is not in there"
	for i, manifest := range c.out.manifests {
		if !revision.Within(manifest.ObjectID, result.Namespaces) {
			refusal := v1.NewProblem(manifest.Root.At, "metadata.namespace", message, c.Spec.Template, problem.Names("namespace", result.Namespaces))
			c.out.report(c.out.documents[i], manifest.ObjectID, refusal)
		}
	}
}

// offeredRecords returns the records of a catalog that the other units of the cluster give up. Autoselect takes those
// first, so that a record follows an object that moves.
func (c *Cluster) offeredRecords(catalog string) (names []string) {
	for _, other := range c.fleet.units[c.Spec.Cluster()] {
		prior := c.fleet.Stored.Clusters[other]
		if other == c.Spec.Name {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(prior.Answers)) {
			if answer := prior.Answers[key]; answer.Catalog == catalog && !c.fleet.keepsCatalog(other, catalog) {
				names = append(names, answer.Texts()...)
			}
		}
	}
	return append(names, c.fleet.Stored.Leaving[c.Spec.Cluster()][catalog]...)
}

// keepsCatalog reports whether a stored unit still chooses from a catalog after the change, or after the plan that waits for it.
func (f *Fleet) keepsCatalog(unit, catalog string) bool {
	if planned := f.find(unit); planned != nil {
		return planned.Version != nil && slices.ContainsFunc(planned.Version.Schema.Params, func(p *form.Param) bool { return p.Catalog == catalog })
	}
	waiting := f.Stored.Waiting[unit].Spec
	return waiting == nil || len(waiting.Pins[catalog]) > 0
}

// find returns one of Clusters, or nil.
func (f *Fleet) find(unit string) *Cluster {
	i, found := slices.BinarySearchFunc(f.Clusters, unit, func(c *Cluster, name string) int { return strings.Compare(c.Spec.Name, name) })
	if !found {
		return nil
	}
	return f.Clusters[i]
}

// FollowsCluster reports whether an add-on changes in the plan of its cluster.
func (c *Cluster) FollowsCluster() bool { return c.followsCluster }

// Stated reports whether the change has the unit's document.
func (c *Cluster) Stated() bool { return c.stated }

// RefuseContested returns the error of a unit that has objects which another unit of its cluster has too.
func (c *Cluster) RefuseContested(other string, ids []v1.ObjectID) v1.Problems {
	return v1.Problems{v1.NewProblem(c.at, "", "%s", revision.TwoOwners(c.Spec.AddonName(), other, ids))}.Of(c.Spec.Cluster())
}

// PublisherOf returns the add-on whose plan publishes a version that nothing uses yet, or "".
func (f *Fleet) PublisherOf(ref v1.TemplateRef) string { return f.env.Addons.Publishers[ref.Name] }
