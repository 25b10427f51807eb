package chartlock

import (
	"context"
	"slices"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Outdated is a group's chart that has newer versions.
type Outdated struct {
	v1.Position
	// Kind and Document name what has the group. TemplateVersion is set for a template.
	Kind            string `json:"kind"`
	Document        string `json:"document"`
	TemplateVersion int    `json:"templateVersion,omitempty"`
	Group           string `json:"group"`

	Repo  string `json:"repo"`
	Chart string `json:"chart"`
	// Version is as the document has it, and Current is what that stands for.
	Version string `json:"version"`
	Current string `json:"current"`
	// Target is what a bump moves to. It equals Current if no newer version is in the range.
	Target string `json:"target"`
	// Newer has the newest first.
	Newer []string `json:"newer"`

	reference reference
}

// Outdated lists the charts with newer versions, or those of them that have one of some names. Of a template it looks at the newest
// version, and at older ones that are in use. Those have no target. If to is a version or a range, that decides the target. It writes nothing.
func (f *Folder) Outdated(ctx context.Context, names []string, to string) ([]Outdated, v1.Problems) {
	found, problems := references(f.documents)
	found = slices.DeleteFunc(found, func(r reference) bool { return r.repo == "" || f.hasNewerVersion(r.document) && !f.isUsed(r.document) })
	var known []string
	for _, r := range found {
		known = append(known, r.request.Chart)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			problems.Add(v1.Position{}, "", "no group names the chart %s by repo%s", problem.Quote(name), problem.Suggest(name, known))
		}
	}
	list, offered := []Outdated{}, map[distribution.ChartRequest]distribution.Versions{}
	for _, r := range found {
		l := f.lockOf(r.document)
		problems.Merge(l.problems)
		if l.problems != nil || len(names) > 0 && !slices.Contains(names, r.request.Chart) {
			continue
		}
		versions, err := f.versions(ctx, r, offered)
		if err != nil {
			problems.Add(r.at(), "chart", "%v", err)
			continue
		}
		o, err := compare(r, l, versions, to)
		if f.hasNewerVersion(r.document) { // Its next version is taken.
			o.Target = o.Current
		}
		if err != nil {
			problems.Add(r.at(), "chart", "%s: %v", r.request.Chart, err)
		} else if len(o.Newer) > 0 || o.Target != o.Current {
			list = append(list, o)
		}
	}
	return list, problems
}

// versions lists each chart once, however many groups name it.
func (f *Folder) versions(ctx context.Context, r reference, known map[distribution.ChartRequest]distribution.Versions) (distribution.Versions, error) {
	request := r.request
	request.Version = ""
	if versions, ok := known[request]; ok {
		return versions, nil
	}
	ctx, cancel := context.WithTimeout(ctx, PullTimeout)
	defer cancel()
	versions, err := f.charts.Versions(ctx, request)
	if err == nil {
		known[request] = versions
	}
	return versions, err
}

func (f *Folder) hasNewerVersion(doc *v1.Node) bool {
	return isTemplate(doc) && slices.ContainsFunc(f.documents, func(other *v1.Node) bool {
		return isTemplate(other) && nameOf(other) == nameOf(doc) && versionOf(other) > versionOf(doc)
	})
}

// isUsed reports whether a cluster or an add-on names a version of a template.
func (f *Folder) isUsed(template *v1.Node) bool {
	version := template.TextOf("spec", "version")
	return slices.ContainsFunc(f.documents, func(doc *v1.Node) bool {
		spec := doc.Get("spec")
		if spec.TextOf("template", "name") != nameOf(template) {
			return false
		}
		choices := append([]*v1.Node{spec.Get("template")}, spec.Get("overrides").Children()...)
		if doc.TextOf("kind") == "Addon" {
			for _, cluster := range f.documents {
				choices = append(choices, cluster.Get("spec", "addons", nameOf(doc)))
			}
		}
		return slices.ContainsFunc(choices, func(choice *v1.Node) bool { return choice.TextOf("version") == version })
	})
}

func isTemplate(doc *v1.Node) bool { return doc.TextOf("kind") == "Template" }

func nameOf(doc *v1.Node) string { return doc.TextOf("metadata", "name") }

func compare(r reference, l *lock, versions distribution.Versions, to string) (o Outdated, err error) {
	o = Outdated{
		Position: r.at(), Kind: r.document.TextOf("kind"), Document: nameOf(r.document), TemplateVersion: versionOf(r.document),
		Group: r.document.Get("spec", "groups").Items[r.index].TextOf("name"),
		Repo:  r.repo, Chart: r.request.Chart, Version: r.request.Version, Current: r.request.Version, Newer: []string{}, reference: r,
	}
	if pin, _, pinned := l.find(r); pinned {
		o.Current = pin.Version
	} else if isRange(o.Version) {
		o.Current, err = versions.Newest(o.Version)
	}
	if err != nil {
		return o, err
	}
	current, err := semver.NewVersion(o.Current)
	if err != nil {
		return o, err
	}
	var newer distribution.Versions
	for _, version := range versions {
		if version.GreaterThan(current) && (version.Prerelease() == "" || current.Prerelease() != "") {
			newer, o.Newer = append(newer, version), append(o.Newer, version.Original())
		}
	}
	o.Target = o.Current
	if to != "" {
		o.Target, err = versions.Newest(to)
		if sameVersion(o.Target, o.Current) {
			o.Target = o.Current
		}
		return o, err
	}
	ranges := []string{"*", ">=0.0.0-0"} // A release is better than a later prerelease.
	if isRange(o.Version) {
		ranges = []string{o.Version}
	}
	for _, wanted := range ranges {
		if target, err := newer.Newest(wanted); err == nil {
			o.Target = target
			break
		}
	}
	return o, nil
}
