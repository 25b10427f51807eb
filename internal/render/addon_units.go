package render

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// An add-on in a cluster is prepared and rendered as a cluster is, from a document that is made of the add-on's and the cluster's.

// AddonRequests is what a change asks of add-ons, besides its documents.
type AddonRequests struct {
	// Remove names those that are deleted.
	Remove map[string]bool
	// Only keeps the document of an add-on to the clusters that a selector finds.
	Only map[string]labels.Selector
	// Settings holds, by unit, a cluster's new settings.
	Settings map[string]v1.AddonSettings
	// CatchUp names the units that take what has been released for their clusters' labels.
	CatchUp map[string]bool
	// OwnRollout tells that the change asks for another way through the fleet than the rollouts that are under way.
	OwnRollout bool
	// FromSource tells that a source has written the documents.
	FromSource bool
	// Publishers holds, by template, the add-on whose plan publishes a version that nothing uses yet.
	Publishers map[string]string
}

// addonHost is a cluster whose add-ons a change may reach.
type addonHost struct {
	// stored is nil if it is new. planned is nil unless the change reaches its own template.
	stored  *Spec
	planned *Cluster
	// written is its document, if that is among those of the change.
	written *v1.ClusterDocument
}

// relabeled reports whether the cluster is new, or gets other labels.
func (h addonHost) relabeled() bool {
	return h.planned != nil && (h.stored == nil || !maps.Equal(h.stored.Labels, h.planned.Spec.Labels))
}

// addonPicker finds the add-ons that a change reaches in each cluster.
type addonPicker struct {
	*Fleet
	hosts map[string]addonHost
	// stated are the add-ons whose documents the change saves or deletes.
	stated   map[string]bool
	previous map[string]*v1.AddonDocument
	// histories also have the change itself.
	histories map[string]addon.History
	passwords func() profile.Passwords
}

// addonUnits returns those add-ons, with their documents but not yet their values read. The clusters must have been read.
func (f *Fleet) addonUnits(set *document.Set) []*Cluster {
	p := newAddonPicker(f, set)
	names := map[string][]string{}
	for _, spec := range f.Stored.Clusters {
		if spec.Addon != nil {
			names[spec.Cluster()] = append(names[spec.Cluster()], spec.AddonName())
		}
	}
	var units []*Cluster
	for cluster, host := range p.hosts {
		all := slices.AppendSeq(names[cluster], maps.Keys(f.Addons))
		all = slices.AppendSeq(all, maps.Keys(f.env.Addons.Remove)) // A plan may wait to install one of these.
		if host.written != nil {
			all = slices.AppendSeq(all, maps.Keys(host.written.Spec.Addons))
		}
		slices.Sort(all)
		for _, name := range slices.Compact(all) {
			if unit := p.pick(host, cluster, name); unit != nil {
				units = append(units, unit)
			}
		}
	}
	return units
}

func newAddonPicker(f *Fleet, set *document.Set) *addonPicker {
	p := &addonPicker{
		Fleet: f, hosts: map[string]addonHost{}, stated: map[string]bool{}, previous: map[string]*v1.AddonDocument{},
		histories: map[string]addon.History{}, passwords: sync.OnceValue(f.Passwords),
	}
	for name, spec := range f.Stored.Clusters {
		if spec.Addon == nil {
			p.hosts[name] = addonHost{stored: spec}
		}
	}
	for _, c := range f.Clusters {
		p.hosts[c.Spec.Name] = addonHost{stored: c.Prior, planned: c}
	}
	for _, doc := range set.Clusters {
		host := p.hosts[doc.Metadata.Name]
		host.written = doc
		p.hosts[doc.Metadata.Name] = host
	}
	for _, doc := range document.Only[*v1.AddonDocument](f.Stored.Documents) {
		p.previous[doc.Metadata.Name] = doc
	}
	maps.Copy(p.stated, f.env.Addons.Remove)
	for _, doc := range set.Addons {
		p.stated[doc.Metadata.Name] = true
	}
	return p
}

// addonCase is one add-on in one cluster.
type addonCase struct {
	addonHost
	name, unit string
	// prior is never nil. settings are the cluster's next ones, and problems what is wrong with them.
	prior    *Spec
	settings v1.AddonSettings
	problems v1.Problems
}

func (c *addonCase) settingsChange() bool {
	return c.problems.Failed() || !document.Same(c.settings, c.prior.Addon.Settings)
}

// pick returns nil if the change leaves the add-on alone in that cluster.
func (p *addonPicker) pick(host addonHost, cluster, name string) *Cluster {
	c := &addonCase{addonHost: host, name: name, unit: v1.UnitName(cluster, name)}
	if !p.mayReach(c) {
		return nil
	}
	c.prior = cmp.Or(p.Stored.Clusters[c.unit], AbsentAddon(c.unit))
	p.readSettings(c)
	unedits := p.env.Addons.FromSource && c.written != nil && c.prior.Addon.Edited
	if p.installsLater(c) {
		c.planned.Withheld = name
	}
	var unit *Cluster
	switch {
	case p.followsLabels(c):
		unit = p.newUnit(c, &c.planned.Spec, p.released(c, c.planned.Spec.Labels))
		unit.followsCluster, unit.keepsKubernetes = true, true
	case c.stored == nil:
	case p.statedFor(c) && !p.catchesUpLater(c):
		unit = p.newUnit(c, c.stored, addon.For(p.Addons[name], c.stored.Labels))
		unit.stated = true
		if p.waitsAlready(unit) {
			return nil
		}
	case c.settingsChange() || unedits || p.mustCatchUp(c):
		unit = p.newUnit(c, c.stored, p.released(c, c.stored.Labels))
		unit.keepsKubernetes = true
	case c.prior.Installed() && p.rendersAgain(c.prior):
		unit = &Cluster{fleet: p.Fleet, Prior: c.prior, written: c.prior.Document(), binding: c.prior.Addon, host: c.stored, keepsKubernetes: true}
		unit.written.Spec.Approval = c.stored.Approval
	}
	if unit == nil || unit.binding.Off && !c.prior.Installed() && c.settings.IsZero() && !c.settingsChange() && !unedits && !p.cancels(c) {
		return nil
	}
	p.checkDependencies(c, unit)
	return unit
}

// installsLater reports whether a planned cluster lacks an add-on only because its change has not reached the cluster's wave.
func (p *addonPicker) installsLater(c *addonCase) bool {
	return c.planned != nil && c.stored != nil && !c.prior.Installed() && p.statedFor(c) && p.catchesUpLater(c)
}

// mayReach saves a closer look at most add-ons of most clusters.
func (p *addonPicker) mayReach(c *addonCase) bool {
	_, asked := p.env.Addons.Settings[c.unit]
	return asked || p.stated[c.name] || c.planned != nil || p.env.Addons.CatchUp[c.unit] || p.Stored.Clusters[c.unit] != nil
}

// cancels reports whether a document goes back on a plan that waits to install the add-on.
func (p *addonPicker) cancels(c *addonCase) bool {
	return p.stated[c.name] && p.Stored.Waiting[c.unit].Spec != nil
}

func (p *addonPicker) readSettings(c *addonCase) {
	stored := c.prior.Addon.Settings
	asked, isAsked := p.env.Addons.Settings[c.unit]
	switch {
	case c.written != nil:
		c.settings = c.written.Spec.Addons[c.name]
	case isAsked:
		c.settings = asked
	case !p.env.Addons.Remove[c.name]:
		c.settings = stored
	}
	for _, value := range c.settings.Values.Children() { // Settings that were read and are sent back have their URLs masked.
		if old := stored.Values.Get(value.Key); old != nil && form.MaskURLs(old) != old && document.Same(form.MaskURLs(old), value) {
			c.settings.Values = c.settings.Values.With(value.Key, old)
		}
	}
	c.settings.Values, c.problems = profile.KeepValues(c.settings.Values, stored.Values, p.env.Generate == nil)
	if p.Addons[c.name] == nil && !c.settings.IsZero() && !document.Same(c.settings, stored) {
		c.problems.Add(c.at(), "spec.addons", "spec.addons: %s", p.unknownAddon(c.name))
	}
}

// at returns the place of the cluster's settings, or of its document.
func (c *addonCase) at() v1.Position {
	if c.written == nil {
		return v1.Position{}
	}
	return c.written.At("spec", "addons", c.name)
}

// followsLabels reports whether the add-on changes in the plan of its cluster, which is new or gets other labels.
// If the labels make no difference to it, a change of its own comes first. One that is being deleted has its own plan too.
func (p *addonPicker) followsLabels(c *addonCase) bool {
	if !c.relabeled() || c.stored == nil {
		return c.relabeled()
	}
	doc := p.Addons[c.name]
	if doc == nil {
		return false
	}
	before := addon.For(doc, c.stored.Labels)
	hasOwnChange := p.Stored.Waiting[c.unit].Spec != nil || p.stated[c.name] && before.Digest(p.env.Key) != c.prior.Addon.Choice
	return !hasOwnChange || !before.Same(addon.For(doc, c.planned.Spec.Labels))
}

func (p *addonPicker) statedFor(c *addonCase) bool {
	only := p.env.Addons.Only[c.name]
	return p.stated[c.name] && (only == nil || only.Matches(labels.Set(c.stored.Labels)))
}

// waitsAlready reports whether a rollout is taking the same change to the unit. That then keeps it, with its gates and its soak.
func (p *addonPicker) waitsAlready(unit *Cluster) bool {
	waiting := p.Stored.Waiting[unit.written.Metadata.Name]
	if !waiting.Stays || unit.problems.Failed() || p.recordsChange(waiting.Spec) {
		return false
	}
	return waiting.Spec.Addon.Choice == unit.binding.Choice && document.Same(waiting.Spec.Addon.Settings, unit.binding.Settings)
}

// catchesUpLater reports whether the document repeats a change whose rollout has missed the cluster, and has not reached its wave.
// The cluster gets that once it has, so nobody has to approve it twice.
func (p *addonPicker) catchesUpLater(c *addonCase) bool {
	doc, history := p.Addons[c.name], p.Stored.Histories[c.name]
	repeats := doc != nil && p.previous[c.name] != nil && document.SameStored(p.previous[c.name], doc)
	if !repeats || len(history.Changes) == 0 || history.Abandoned() || p.env.Addons.OwnRollout || p.Stored.Waiting[c.unit].Spec != nil {
		return false
	}
	reached := p.reached(c)
	return reached.Digest(p.env.Key) == c.prior.Addon.Choice && !reached.Same(addon.For(doc, c.stored.Labels))
}

// reached returns what the stored changes of an add-on have taken to the cluster's wave, whatever the cluster itself has.
func (p *addonPicker) reached(c *addonCase) *addon.Choice {
	return p.Stored.Histories[c.name].Released(c.stored.Labels, func(*addon.Choice) bool { return false })
}

func (p *addonPicker) mustCatchUp(c *addonCase) bool {
	if !p.env.Addons.CatchUp[c.unit] {
		return false
	}
	if p.Addons[c.name] == nil {
		return c.prior.Installed() && p.reached(c) == nil
	}
	readsOldLabels := c.prior.Installed() && !maps.Equal(c.prior.Labels, c.stored.Labels)
	return readsOldLabels || p.released(c, c.stored.Labels).Digest(p.env.Key) != c.prior.Addon.Choice
}

// released returns what has been released for some labels. Offline there are no rollouts, so that is what the documents say.
func (p *addonPicker) released(c *addonCase, clusterLabels map[string]string) *addon.Choice {
	doc := p.Addons[c.name]
	if p.Stored.Histories == nil || doc == nil {
		return addon.For(doc, clusterLabels)
	}
	return p.history(c.name).Released(clusterLabels, func(choice *addon.Choice) bool {
		return choice != nil && choice.Digest(p.env.Key) == c.prior.Addon.Choice
	})
}

// history counts the change's own document as released only if no other cluster has to try it first.
func (p *addonPicker) history(name string) addon.History {
	history, known := p.histories[name]
	if known {
		return history
	}
	history = p.Stored.Histories[name]
	if history.Changes == nil {
		history.Before = p.previous[name]
	}
	if p.stated[name] {
		untried := false
		for _, host := range p.hosts {
			if host.stored != nil && !host.relabeled() && !untried {
				untried = !addon.For(p.previous[name], host.stored.Labels).Same(addon.For(p.Addons[name], host.stored.Labels))
			}
		}
		history.Changes = append(slices.Clip(history.Changes), addon.Change{After: p.Addons[name], Reached: func(map[string]string) bool { return !untried }})
	}
	p.histories[name] = history
	return history
}

// newUnit gives the add-on a choice, which may be nil, and the cluster's settings.
func (p *addonPicker) newUnit(c *addonCase, host *Spec, choice *addon.Choice) *Cluster {
	binding := &Binding{
		Off: choice == nil || c.settings.Disabled(), DependsOn: c.prior.Addon.DependsOn, Choice: choice.Digest(p.env.Key), Settings: c.settings,
		Edited: c.prior.Addon.Edited,
	}
	if c.written != nil || c.settingsChange() {
		binding.Edited = !p.env.Addons.FromSource && (binding.Edited || c.stored != nil && c.settingsChange())
	}
	for _, value := range c.settings.Values.Children() {
		if p.passwords()[value.Key] {
			binding.Passwords = addPassword(binding.Passwords, value.Key)
		}
	}
	doc := &v1.ClusterDocument{Header: v1.KindCluster.Header(c.unit, host.Labels), Spec: v1.ClusterSpec{Kubernetes: host.Kubernetes}}
	if host.Manual() || c.stored.Manual() {
		doc.Spec.Approval = "manual"
	}
	unit := &Cluster{fleet: p.Fleet, Prior: p.Stored.Clusters[c.unit], written: doc, binding: binding, host: host, problems: c.problems, at: c.at()}
	if stated := p.Addons[c.name]; stated != nil {
		unit.at = cmp.Or(unit.at, stated.At())
		unit.broken = stated.Problems.Errors()
		p.explainChoice(c, unit, choice)
	}
	if !binding.Off {
		binding.DependsOn = choice.DependsOn
		doc.Spec.Template = v1.TemplateRef{Name: choice.Template.Name, Version: cmp.Or(c.settings.Version, choice.Template.Version)}
		doc.Spec.Values = p.valuesOf(choice, c.settings, doc.Spec.Template)
		unit.givenAsPassword = p.givenAsPasswords(choice, c.settings)
	}
	return unit
}

func addPassword(passwords profile.Passwords, key string) profile.Passwords {
	if passwords == nil {
		passwords = profile.Passwords{}
	}
	passwords[key] = true
	return passwords
}

// explainChoice tells why a cluster does not get what the documents seem to give it.
func (p *addonPicker) explainChoice(c *addonCase, unit *Cluster, choice *addon.Choice) {
	declared := addon.For(p.Addons[c.name], unit.host.Labels)
	switch {
	case declared == nil && !c.settings.IsZero() && !c.settings.Disabled():
		unit.problems.Warn(c.at(), "spec.addons", "its selector does not match this cluster, so the cluster's settings have no effect")
	case !declared.Same(choice) && !c.settings.Disabled() && unit.host != c.stored:
		message := "add-on " + c.name + " has a change that has not been released for such clusters yet; they get it once it has"
		c.planned.Notices = append(c.planned.Notices, v1.Notice{Kind: v1.NoticeAdvice, Message: message})
		c.planned.Withheld = c.name
	}
}

// valuesOf lays a cluster's settings over the layers of a choice, each with the keys that a version has for them.
func (p *addonPicker) valuesOf(choice *addon.Choice, settings v1.AddonSettings, ref v1.TemplateRef) *v1.Node {
	migrate := p.index.migrator(ref.Name)
	var values *v1.Node
	for _, layer := range choice.Layers {
		values = addon.Over(p.modernised(migrate(layer.Values, layer.Version, ref.Version), ref), values)
	}
	return addon.Over(p.modernised(settings.Values, ref), values)
}

// modernised leaves values with errors as they are, for the form to report.
func (p *addonPicker) modernised(values *v1.Node, ref v1.TemplateRef) *v1.Node {
	if len(values.Children()) == 0 || p.index.version(ref) == nil {
		return values
	}
	modern, problems := p.index.version(ref).Schema.Modernise(values, p.index.migrations(ref))
	if problems.Failed() {
		return values
	}
	return modern
}

// checkDependencies keeps a cluster from having an add-on without those that it depends on.
func (p *addonPicker) checkDependencies(c *addonCase, unit *Cluster) {
	gets := func(name string) bool {
		other := &addonCase{addonHost: c.addonHost, name: name, unit: v1.UnitName(unit.host.Name, name)}
		other.prior = cmp.Or(p.Stored.Clusters[other.unit], AbsentAddon(other.unit))
		p.readSettings(other)
		return !other.settings.Disabled() && addon.For(p.Addons[name], unit.host.Labels) != nil
	}
	doc := p.Addons[c.name]
	if doc != nil && gets(c.name) {
		for _, needed := range doc.Spec.DependsOn {
			if p.Addons[needed] != nil && !gets(needed) {
				unit.problems.Add(unit.at, "dependsOn", "it depends on add-on %s, which this cluster does not get; add that, or turn this one off", needed)
			}
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.Addons)) {
		if c.prior.Installed() && slices.Contains(p.Addons[name].Spec.DependsOn, c.name) && gets(name) {
			unit.problems.Add(unit.at, "dependsOn", "it cannot go while add-on %s depends on it; turn that off too", name)
		}
	}
}
