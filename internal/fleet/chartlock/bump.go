package chartlock

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// bump is what moving some charts to their targets changes in the user's files.
type bump struct {
	edits []folder.Edit
	// kept are the templates whose present version needs a file of its own.
	kept    []*v1.Node
	notices []string
}

// Bump moves charts to their targets, in the documents' files and in the locks. A published version of a template cannot
// change, so a template gets the next version number, and what names its present version follows. It writes nothing if
// a chart cannot be fetched or a file cannot be edited. The folder's documents are out of date afterwards.
func (f *Folder) Bump(ctx context.Context, list []Outdated) (problems v1.Problems) {
	var b bump
	upgrades := map[*v1.Node][]string{}
	for _, o := range list {
		if o.Target == o.Current {
			continue
		}
		if err := f.bumpChart(ctx, o, &b); err != nil {
			problems.Add(o.Position, "chart", "%v", err)
		}
		doc, upgrade := o.reference.document, o.Chart+" to "+o.Target
		if !slices.Contains(upgrades[doc], upgrade) {
			upgrades[doc] = append(upgrades[doc], upgrade)
		}
	}
	for _, doc := range f.documents {
		if upgrades[doc] != nil && isTemplate(doc) {
			f.bumpTemplate(doc, "Move "+strings.Join(upgrades[doc], " and "), &b)
		}
	}
	files, unedited := b.files()
	problems.Merge(unedited)
	if problems == nil {
		problems = f.Save()
	}
	if problems != nil {
		return problems
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := replaceFile(path, files[path]); err != nil {
			problems.Add(v1.Position{File: path}, "", "write it: %v", err)
		}
	}
	if problems == nil {
		for _, notice := range b.notices {
			fmt.Fprintln(f.notices, problem.Printable(notice))
		}
	}
	return problems
}

// bumpChart keeps a range that allows the target, and pins it anew only for this document.
func (f *Folder) bumpChart(ctx context.Context, o Outdated, b *bump) error {
	r := o.reference
	var by Range
	if isRange(o.Version) && allows(o.Version, o.Target) {
		by = Range{Range: o.Version, For: r.owner()}
		if isTemplate(r.document) {
			by.Since = o.TemplateVersion + 1
		}
	} else {
		path := []string{"spec", "groups", strconv.Itoa(r.index), "chart", "version"}
		b.edits = append(b.edits, folder.Edit{Document: r.document, Path: path, Text: o.Target})
	}
	_, _, err := f.pin(ctx, f.lockOf(r.document), r, o.Target, by)
	return err
}

func allows(versionRange, version string) bool {
	allowed, _ := distribution.ParseRange(versionRange) // The reference has been checked.
	parsed, err := semver.NewVersion(version)
	return err == nil && allowed.Check(parsed)
}

func (f *Folder) bumpTemplate(template *v1.Node, comment string, b *bump) {
	name, present := nameOf(template), template.TextOf("spec", "version")
	next := strconv.Itoa(versionOf(template) + 1)
	b.edits = append(b.edits,
		folder.Edit{Document: template, Path: []string{"spec", "version"}, Text: next},
		folder.Edit{Document: template, Path: []string{"spec", "comment"}, Text: comment, Optional: true},
	)
	var followers []string
	for _, doc := range f.documents {
		if doc.TextOf("spec", "template", "name") == name && doc.TextOf("spec", "template", "version") == present {
			b.edits = append(b.edits, folder.Edit{Document: doc, Path: []string{"spec", "template", "version"}, Text: next})
			followers = append(followers, doc.TextOf("kind")+" "+nameOf(doc))
		}
	}
	notice := fmt.Sprintf("Template %s is now version %s, in %s.", name, next, template.At.File)
	if followers == nil {
		notice += " Nothing in the files uses it; once it is applied, move clusters or add-ons with slipway upgrade."
	} else {
		notice += fmt.Sprintf(" Moved to it: %s.", problem.Names("document", followers))
	}
	b.notices = append(b.notices, notice)
	if f.isHeldBack(name, present) {
		b.kept = append(b.kept, template)
	}
}

// isHeldBack reports whether an add-on's override or a cluster's own settings name a version of a template.
func (f *Folder) isHeldBack(template, version string) bool {
	namesVersion := func(settings *v1.Node) bool { return settings.TextOf("version") == version }
	return slices.ContainsFunc(f.documents, func(addon *v1.Node) bool {
		if addon.TextOf("kind") != "Addon" || addon.TextOf("spec", "template", "name") != template {
			return false
		}
		return slices.ContainsFunc(addon.Get("spec", "overrides").Children(), namesVersion) ||
			slices.ContainsFunc(f.documents, func(cluster *v1.Node) bool { return namesVersion(cluster.Get("spec", "addons", nameOf(addon))) })
	})
}

// files returns the new contents, by path.
func (b *bump) files() (map[string][]byte, v1.Problems) {
	files, problems := folder.Rewrite(b.edits)
	for _, template := range b.kept {
		version := template.TextOf("spec", "version")
		path, content, err := folder.CopyOf(template, ".v"+version)
		if err != nil {
			problems.Add(template.At, "", "keep version %s, which an override or a cluster names: %v", version, err)
			continue
		}
		files[path] = content
		b.notices = append(b.notices, fmt.Sprintf("Kept version %s of %s in %s, since an override or a cluster names it.", version, nameOf(template), path))
	}
	return files, problems
}
