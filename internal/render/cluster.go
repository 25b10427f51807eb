package render

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Cluster is one unit of a Fleet: a cluster's own template, or one of its add-ons.
type Cluster struct {
	// Prior is the stored spec, and nil for a new cluster.
	Prior *Spec
	Spec  Spec
	// Version is nil if the template is unknown, or the add-on is off.
	Version *Version
	// Claims are the records and unique values that the spec needs.
	Claims  []inventory.Claim
	Notices []v1.Notice
	// Withheld names an add-on that the cluster is to get in another form later, once that has been released for its labels.
	Withheld string
	// Declared is what its documents change.
	Declared []v1.Declaration
	// Advice is what Render has found that is valid, but seldom meant.
	Advice v1.Problems
	// Risks are what Render has found that no object shows.
	Risks []v1.Notice
	// Released is the revision that it has, if RenderChange has read that.
	Released *revision.Revision

	fleet *Fleet
	at    v1.Position
	// written and input are let go once the cluster is settled: they are most of a large fleet's memory.
	written           *v1.ClusterDocument
	input             form.Input
	groups            []section
	patches           []placedPatch
	snapshot, overlay *profile.State
	problems          v1.Problems
	// keepsKubernetes has charts rendered for the cluster as it was, whatever the agent has reported since.
	keepsKubernetes bool
	// rendersStored tells that it is a spec which has been planned already, so its charts are told nothing new.
	rendersStored bool
	// full is the cluster with all of its change, if this one has only a part of that.
	full *Cluster
	// matched tells which of the patches have found an object. It is nil until the cluster has been rendered without errors.
	matched []bool
	// reused are the groups that its last render has taken from the released revision.
	reused []reusedGroup
	// crds are those of its last render. They are nil until then, and in a fleet with no add-ons.
	crds []v1.Object

	// answers and hints are what AskAgents has found, and unresponsive why it has stopped asking.
	answers      map[v1.Lookup]v1.LookupAnswer
	hints        map[string]hint
	unresponsive string
	// formerCharts are by group, once they have been needed. movedCharts are the groups that come from other units.
	formerCharts map[string]formerChart
	movedCharts  map[string]movedChart

	// These are for an add-on. host is its cluster's spec, and may be nil if it is only rendered again.
	binding *Binding
	// givenAsPassword holds the keys that an add-on's document has as passwords.
	givenAsPassword map[string]bool
	host            *Spec
	// stated tells that the change has its document: the cluster's, or the add-on's.
	stated bool
	// followsCluster tells that it changes in its cluster's plan.
	followsCluster bool
	// changesObject tells that its values differ from the stored ones in a parameter of type object, or in a marked value.
	changesObject bool
	// broken are the errors of its document.
	broken v1.Problems
	// inheritedDraws are those of the charts that have moved here, by their keys.
	inheritedDraws map[string][]chart.Draw
}

func (c *Cluster) readValues() {
	doc := c.written
	c.Spec = newSpec(doc)
	c.Spec.Addon = c.binding
	if !c.Spec.Installed() || c.broken.Failed() {
		return
	}
	if c.Spec.Kubernetes != "" {
		if _, err := chart.Kubernetes(c.Spec.Kubernetes); err != nil {
			c.problems.Add(doc.At("spec", "kubernetesVersion"), "spec.kubernetesVersion", "spec.kubernetesVersion: %v", err)
		}
	}
	var problems v1.Problems
	c.patches, problems = compilePatches(doc.Spec.Patches)
	c.problems.Merge(problems)
	c.snapshot, c.overlay = &profile.State{}, &profile.State{}
	if c.binding == nil { // A profile belongs to the cluster's own template.
		c.takeProfile()
	}
	where := func(field string) v1.Position { return cmp.Or(doc.At("spec", field), c.at) }
	ref := doc.Spec.Template
	c.Version = c.fleet.index.version(ref)
	if c.Version == nil {
		if ref.Name != "" && (ref.Version != 0 || doc.Problems == nil) {
			c.problems.Add(where("template"), "spec.template", "%s", c.fleet.index.unknownTemplate(ref))
		}
		return
	}
	if c.binding != nil {
		c.checkAddon()
	}
	driver := c.Version.driver()
	drivers := c.fleet.env.Drivers
	if drivers != nil && !slices.Contains(drivers, driver) {
		c.problems.Add(
			where("template"),
			"spec.template",
			"%s needs the driver %s, which this server does not have; it has %s",
			ref,
			driver,
			strings.Join(drivers, ", "),
		)
	}
	if c.fleet.Stored.Withdrawn[ref] && (!c.Prior.Installed() || c.Prior.Template != ref) {
		c.problems.Add(
			where("template"),
			"spec.template",
			"%s is withdrawn; choose another version, or run slipway template restore %s --version %d",
			ref,
			ref.Name,
			ref.Version,
		)
	}
	steps := c.fleet.index.migrations(ref)
	c.input = c.stored()
	c.input.At, c.input.Placeholder = where("values"), c.fleet.placeholderFunc()
	if c.Prior != nil && isDowngrade(c.Prior.Template, ref) {
		steps = slices.Concat(c.fleet.index.migrationPath(c.Prior.Template, ref), steps)
	}
	c.input.Values, problems = c.Version.Schema.Modernise(doc.Spec.Values, steps)
	if doc.Node == nil { // There is no file to update.
		problems = problems.Errors()
	}
	c.problems.Merge(problems)
	c.input.Profile, _ = c.Version.Schema.Modernise(c.overlay.Values, steps) // It serves other versions too, so there is nothing to warn of.
	c.Spec.Answers, problems = c.Version.Schema.Fill(c.input)
	c.problems.Merge(problems)
	c.changesObject = c.Version.Schema.ChangesObject(c.input.Prior, c.Spec.Answers, problems) ||
		c.Version.Schema.ChangesMarked(c.input.Prior, c.Spec.Answers, problems)
	c.warnOfShown()
	if c.binding != nil {
		c.checkPasswordsStayHidden()
	}
	if len(doc.Spec.Groups) > 0 && !c.Version.Problems.Failed() {
		earlier := slices.Concat(c.Version.infrastructure, c.Version.groups)
		c.groups = c.Version.compileGroups(doc.Spec.Groups, earlier, engine.NewChecker(c.Version.root), &c.problems)
	}
}

// warnOfShown names the marked values that the form shows. An add-on's document warns of its own, for the versions that it names.
func (c *Cluster) warnOfShown() {
	values := c.input.Values
	if c.binding != nil && c.binding.Settings.Version == 0 {
		values = c.binding.Settings.Values
	}
	var inherited *v1.Node
	for _, value := range c.input.Profile.Children() {
		answer := c.Spec.Answers[value.Key]
		switch {
		case answer.Origin != v1.OriginProfile || answer.Secret || !form.HoldsMark(value):
		case c.fleet.Passwords()[value.Key]: // Or choosing another template would uncover it.
			delete(c.Spec.Answers, value.Key)
			c.problems.Add(c.input.At, value.Key, "%s: the profile's value is a password, which %s would show; give it a value", value.Key, c.Spec.Template)
		default:
			inherited = inherited.With(value.Key, value)
		}
	}
	c.problems.Merge(c.Version.Schema.WarnOfShown(values, inherited))
}

// stored returns what the cluster's stored spec brings to its form.
func (c *Cluster) stored() form.Input {
	if c.Prior == nil {
		return form.Input{}
	}
	from, to := c.Prior.Template, c.Spec.Template
	return form.Input{Prior: c.fleet.index.migrated(c.Prior, to), Upgrade: from.Name == to.Name && !isDowngrade(from, to)}
}

// settle does what has to wait until every cluster's named choices are known.
func (c *Cluster) settle(ledger *inventory.Ledger) {
	if !c.Spec.Installed() {
		c.keepValues()
		c.declare()
	}
	if c.Version != nil {
		claimer{c, ledger}.chooseRecords()
		c.Spec.Pins, c.Spec.Records = pin(c.Spec.Answers, c.fleet.Catalogs, c.Prior.pins(), c.fleet.env.Key)
		c.takeVault()
		c.problems.Merge(c.checkImmutable())
		if !c.problems.Failed() && !c.Version.Problems.Failed() {
			c.generate(c.fleet.env.Rotate[c.Spec.Name])
			c.addNotices()
			c.declare()
		}
	}
	c.problems = slices.Concat(c.written.Problems, c.Spec.Attribute(c.problems), c.broken)
	c.written, c.input = nil, form.Input{}
}

// At returns the place of the cluster's document.
func (c *Cluster) At() v1.Position { return c.at }

// Block refuses the change to this cluster, for a reason that rendering cannot know.
func (c *Cluster) Block(field, format string, args ...any) {
	c.problems.Merge(c.Spec.Attribute(v1.Problems{v1.NewProblem(c.at, field, format, args...)}))
}

// Problems returns what is wrong before anything is rendered, with the errors
// of the template and catalogs that the cluster needs.
func (c *Cluster) Problems() v1.Problems {
	problems := slices.Clone(c.problems)
	if c.Version == nil {
		return problems
	}
	problems.Merge(c.Version.Problems.Errors())
	for _, p := range c.Version.Schema.Params {
		catalog := c.fleet.Catalogs[p.Catalog]
		if catalog != nil && catalog.Problems.Failed() {
			problems = append(problems, catalog.Problems.Errors()[0]) // The rest are the fleet's to report, once.
		}
	}
	return problems
}
