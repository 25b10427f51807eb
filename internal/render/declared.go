package render

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// declareSpecs compares two specs of a cluster, between which the steps lead. The prior one is nil for a new cluster.
func declareSpecs(prior, next *Spec, way form.Steps) (declared []v1.Declaration) {
	if next.Addon != nil {
		declared = declareBindings(prior, next)
	}
	isNew := !prior.Installed()
	if isNew {
		prior = &Spec{}
	}
	add := func(kind v1.DeclarationKind, name, before, after string) {
		if before != after {
			declared = append(declared, v1.Declaration{Kind: kind, Name: name, Before: v1.RedactURLs(before), After: v1.RedactURLs(after)})
		}
	}
	if !next.Installed() {
		if !isNew {
			add(v1.DeclaredTemplate, "", prior.Template.String(), "")
		}
		return declared
	}
	if isNew {
		add(v1.DeclaredTemplate, "", "", next.Template.String())
	} else {
		add(v1.DeclaredTemplate, "", prior.Template.String(), next.Template.String())
	}
	for _, value := range declareValues(prior.Answers, next.Answers, way) {
		if !isNew || value.Origin != v1.OriginDefault {
			declared = append(declared, value)
		}
	}
	declared = append(declared, declareVault(prior, next)...)
	if next.Addon != nil { // The rest is its cluster's.
		return declared
	}
	for _, key := range keysOf(prior.Labels, next.Labels) {
		add(v1.DeclaredLabel, key, labelText(prior.Labels, key), labelText(next.Labels, key))
	}
	return append(declared, declareSettings(prior.written(), next.written())...)
}

// declareSettings compares the fields of two specs, apart from the template and the values.
// Texts come first. Of anything else it shows no content, since that may spell out a secret.
func declareSettings(prior, next v1.ClusterSpec) []v1.Declaration {
	prior.Approval = cmp.Or(prior.Approval, defaultApproval)
	next.Approval = cmp.Or(next.Approval, defaultApproval)
	prior.Template = next.Template
	var texts, others []v1.Declaration
	for _, field := range specFields {
		before := field.in(&prior)
		after := field.in(&next)
		if isUnset(before) && isUnset(after) || before.Comparable() && before.Equal(after) {
			continue
		}
		d := v1.Declaration{Kind: v1.DeclaredSetting, Name: field.name}
		switch {
		case before.Kind() == reflect.String:
			d.Before = v1.RedactURLs(before.String())
			d.After = v1.RedactURLs(after.String())
			texts = append(texts, d)
		case before.Kind() == reflect.Slice && before.Len() != after.Len():
			d.Before = strconv.Itoa(before.Len())
			d.After = strconv.Itoa(after.Len())
			others = append(others, d)
		case !document.Same(before.Interface(), after.Interface()):
			d.Note = "edited"
			others = append(others, d)
		}
	}
	return append(texts, others...)
}

func labelText(labels map[string]string, key string) string {
	value, ok := labels[key]
	if ok {
		return strconv.Quote(value)
	}
	return ""
}

func declareValues(prior, next form.Answers, way form.Steps) (declared []v1.Declaration) {
	renamed, migrated := form.Answers{}, way.Migrate(prior)
	for _, key := range slices.Sorted(maps.Keys(prior)) {
		now, kept := way.Key(key)
		if !kept {
			declared = append(declared, declareValue(key, prior[key], form.Answer{}, "dropped by a migration"))
			continue
		}
		if now != key {
			declared = append(declared, v1.Declaration{Kind: v1.DeclaredRename, Before: key, After: now})
		}
		_, taken := renamed[now]
		if !taken || now != key {
			renamed[now] = prior[key]
		}
	}
	for _, key := range keysOf(renamed, next) {
		before, after := renamed[key], next[key]
		if sameValue(before, after) {
			continue
		}
		note := ""
		if after.Origin == v1.OriginMigration && migrated[key].Origin == v1.OriginMigration {
			note = "set by a migration"
		} else if after.Value != nil && after.Origin != v1.OriginDefault && sameValue(migrated[key], after) {
			note = "mapped by a migration"
		}
		paths := declareObject(key, before, after, note)
		if paths == nil {
			paths = []v1.Declaration{declareValue(key, before, after, note)}
		}
		declared = append(declared, paths...)
	}
	for i, d := range declared { // Without a migration to tell, a password may have been a plain value under another key.
		if d.Kind == v1.DeclaredValue && (isPasswordIn(next, d.Before) || isPasswordIn(prior, d.After)) {
			declared[i] = d.Hide()
		}
	}
	return declared
}

func sameValue(a, b form.Answer) bool {
	return (a.Value == nil) == (b.Value == nil) && (a.Value == nil || slices.Equal(a.Texts(), b.Texts()))
}

func valueText(answer form.Answer) string {
	if answer.Value == nil {
		return ""
	}
	return string(answer.Value.AppendJSON(nil))
}

func isPasswordIn(answers form.Answers, text string) bool {
	for _, answer := range answers {
		if answer.Secret && text != "" && valueText(answer) == text {
			return true
		}
	}
	return false
}

func declareValue(key string, before, after form.Answer, note string) v1.Declaration {
	d := v1.Declaration{
		Kind:   v1.DeclaredValue,
		Name:   key,
		Before: valueText(before),
		After:  valueText(after),
		Origin: cmp.Or(after.Origin, before.Origin),
		Note:   note,
	}
	if before.Marked && !after.Secret && after.Value != nil { // Or replacing a marked value would hide any change.
		d.Before, before.Secret = strconv.Quote(form.HiddenDefault), false
	}
	if !before.Secret && !after.Secret {
		d.Before, d.After = string(v1.RedactJSON([]byte(d.Before))), string(v1.RedactJSON([]byte(d.After)))
	}
	if before.Secret || after.Secret || d.Before == d.After {
		return d.Hide()
	}
	return d
}

// ChartVersion is the chart that a group installs.
type ChartVersion struct{ Group, Name, Version string }

// Charts returns those of the cluster's template and of its own groups.
func (c *Cluster) Charts() (charts []ChartVersion) {
	if c.Version == nil {
		return nil
	}
	for _, release := range slices.Concat(releasesOf(c.Version.groups), releasesOf(c.groups)) {
		charts = append(charts, ChartVersion{release.Group, release.Name, release.Version})
	}
	return charts
}

// chartsOf returns the charts of a stored spec, less those that no longer load.
func (f *Fleet) chartsOf(spec *Spec) (charts []ChartVersion) {
	load := func(groups []v1.Group) (charts []ChartVersion) {
		for _, group := range groups {
			release := f.index.charts.release(group, new(v1.Problems))
			if release != nil {
				charts = append(charts, ChartVersion{release.Group, release.Name, release.Version})
			}
		}
		return charts
	}
	charts, known := f.storedCharts[spec.Template]
	doc := f.Stored.Template(spec.Template)
	if !known && doc != nil {
		charts = load(doc.Spec.Groups)
		f.storedCharts[spec.Template] = charts
	}
	return slices.Concat(charts, load(spec.Groups))
}

// DeclareCharts lists the charts that come, go or change their version.
func DeclareCharts(before, after []ChartVersion) (declared []v1.Declaration) {
	text := func(charts []ChartVersion, group string) string {
		i := slices.IndexFunc(charts, func(c ChartVersion) bool { return c.Group == group })
		if i >= 0 {
			return charts[i].Name + " " + charts[i].Version
		}
		return ""
	}
	for _, chart := range slices.Concat(after, before) {
		d := v1.Declaration{Kind: v1.DeclaredChart, Name: chart.Group, Before: text(before, chart.Group), After: text(after, chart.Group)}
		if d.Before != d.After && !slices.Contains(declared, d) {
			declared = append(declared, d)
		}
	}
	return declared
}

// declare compares a settled cluster's documents with the stored ones.
func (c *Cluster) declare() {
	if !c.Prior.Installed() || !c.Spec.Installed() {
		c.Declared = declareSpecs(c.Prior, &c.Spec, nil)
		return
	}
	c.Declared = declareSpecs(c.Prior, &c.Spec, c.fleet.index.migrationPath(c.Prior.Template, c.Spec.Template))
	if c.Prior.Template != c.Spec.Template || len(c.Prior.Groups)+len(c.Spec.Groups) > 0 {
		c.Declared = append(c.Declared, DeclareCharts(c.fleet.chartsOf(c.Prior), c.Charts())...)
	}
}

// DeclareStored compares two stored specs of a cluster, as an undo needs. It is not safe for concurrent use.
func (f *Fleet) DeclareStored(from, to *Spec) []v1.Declaration {
	declared := declareSpecs(from, to, f.index.migrationPath(from.Template, to.Template))
	if from.Template != to.Template || len(from.Groups)+len(to.Groups) > 0 {
		declared = append(declared, DeclareCharts(f.chartsOf(from), f.chartsOf(to))...)
	}
	return declared
}
