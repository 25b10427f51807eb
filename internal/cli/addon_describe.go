package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

func addonKind() kind {
	return source[v1.Addon]{
		list: lister((*client.Client).Addons), one: getter((*client.Client).Addons), describe: describeAddon,
		heading: []any{"NAME", "TEMPLATE", "VERSIONS", "HEALTHY", "FAILING", "NOTE"},
		row:     addonRow,
	}.documentKind(v1.KindAddon)
}

func addonRow(a *v1.Addon) []any {
	var versions []string
	var total v1.AddonVersion
	for _, v := range a.Status.Versions {
		versions = append(versions, fmt.Sprintf("v%d in %d", v.Version, v.Clusters))
		total.Clusters += v.Clusters
		total.Healthy += v.Healthy
		total.Failing += v.Failing
	}
	var notes []string
	if a.Status.Deleted {
		notes = append(notes, "deleted")
	}
	for _, id := range a.Status.Plans {
		notes = append(notes, "plan "+id+" is open")
	}
	const mostExceptions = 2
	for i, e := range a.Status.Exceptions {
		if i == mostExceptions {
			notes = append(notes, problem.Count(len(a.Status.Exceptions)-i, "more exception"))
			break
		}
		notes = append(notes, e.Cluster+": "+describeException(e.AddonSettings))
	}
	return []any{
		a.Metadata.Name,
		cmp.Or(a.Spec.Template.Name, "-"),
		cmp.Or(strings.Join(versions, ", "), "-"),
		fmt.Sprintf("%d/%d", total.Healthy, total.Clusters),
		total.Failing,
		strings.Join(notes, "; "),
	}
}

// describeException tells what a cluster has set for itself, and why.
func describeException(settings v1.AddonSettings) string {
	var parts []string
	if settings.Disabled() {
		parts = append(parts, "turned off")
	}
	if settings.Version != 0 {
		parts = append(parts, fmt.Sprintf("pinned to v%d", settings.Version))
	}
	if len(settings.Values.Children()) > 0 {
		parts = append(parts, "own values")
	}
	text := strings.Join(parts, ", ")
	if settings.Reason != "" {
		text += " (" + settings.Reason + ")"
	}
	return strings.TrimSpace(text)
}

func describeAddon(w io.Writer, a *v1.Addon) {
	facts := table{{"Name:", a.Metadata.Name}, {"Labels:", labels.Set(a.Metadata.Labels)}}
	if a.Status.Deleted {
		facts.add("Deleted:", "yes; some clusters still have it")
	} else {
		facts.add("Template:", a.Spec.Template)
		facts.add("Selector:", describeSelector(a.Spec.Selector))
		facts.add("Values:", describeValues(a.Spec.Values))
		facts.add("Depends on:", strings.Join(a.Spec.DependsOn, ", "))
		facts.add("Policy:", a.Spec.Policy)
	}
	facts.add("Source:", a.Status.Source)
	facts.add("Open plans:", strings.Join(a.Status.Plans, ", "))
	printFacts(w, facts)

	overrides := table{{"SELECTOR", "VERSION", "VALUES"}}
	for _, o := range a.Spec.Overrides {
		overrides.add(describeSelector(o.Selector), versionName(o.Version), describeValues(o.Values))
	}
	printSection(w, "Overrides", overrides)
	versions := table{{"VERSION", "CLUSTERS", "HEALTHY", "FAILING"}}
	for _, v := range a.Status.Versions {
		versions.add(versionName(v.Version), v.Clusters, v.Healthy, v.Failing)
	}
	printSection(w, "Versions", versions)
	exceptions := table{{"CLUSTER", "SETTINGS", "VALUES"}}
	for _, e := range a.Status.Exceptions {
		exceptions.add(e.Cluster, describeException(e.AddonSettings), describeValues(e.Values))
	}
	printSection(w, "Exceptions", exceptions)
	clusters := table{{"NAME", "VERSION", "SYNC", "HEALTH", "PLAN"}}
	for _, c := range a.Status.Clusters {
		clusters.add(c.Cluster, versionName(c.Version), c.Sync, c.Health, c.Plan)
	}
	printSection(w, "Clusters", clusters)
}

func versionName(version int) string {
	if version == 0 {
		return "-"
	}
	return fmt.Sprintf("v%d", version)
}

func describeSelector(selector *v1.LabelSelector) string {
	compiled, err := document.CompileSelector(selector)
	if err != nil {
		return err.Error()
	}
	return cmp.Or(compiled.String(), "every cluster")
}

func describeValues(values *v1.Node) string {
	if len(values.Children()) == 0 {
		return ""
	}
	return string(values.AppendJSON(nil))
}

// printAddonsOf prints a cluster's own template and each of its add-ons apart, and then its own settings for them.
func printAddonsOf(w io.Writer, c *v1.Cluster) {
	units := table{{"NAME", "VERSION", "RELEASE", "SYNC", "HEALTH", "PLAN", "WAITING PLAN", "MESSAGE"}}
	add := func(name string, s v1.UnitStatus) {
		units.add(name, versionName(s.Version), s.Release, s.Sync, s.Health, cmp.Or(s.Plan, "-"), cmp.Or(s.OpenPlan, "-"), s.Message)
	}
	if c.Status.Template != nil {
		add("(its template)", *c.Status.Template)
	}
	for _, addon := range c.Status.Addons {
		add(addon.Name, addon)
	}
	printSection(w, "Add-ons", units)

	exceptions := table{{"ADD-ON", "SETTINGS", "VALUES"}}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Addons)) {
		exceptions.add(name, describeException(c.Spec.Addons[name]), describeValues(c.Spec.Addons[name].Values))
	}
	printSection(w, "Exceptions", exceptions)
}

// ofAddon puts the name of its add-on, if it has one, before that of a group or a key.
func ofAddon(addon, name string) string {
	if addon == "" {
		return name
	}
	return addon + ": " + name
}
