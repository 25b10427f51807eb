package render

import (
	"bytes"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/engine"
	"github.com/slipway-fleet/slipway/internal/patch"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// placedPatch is a patch with the place where it was written.
type placedPatch struct {
	*patch.Patch
	doc engine.Document
	// shared tells that it is a profile's, which serves templates that it has nothing to do in.
	shared bool
}

func (p placedPatch) at() problem.Position { return p.doc.Locate(p.doc.Root.At) }

// compilePatches reads patches as Kubernetes reads YAML. They are not templates.
func compilePatches(written []document.Patch) (patches []placedPatch, problems problem.List) {
	for _, entry := range written {
		text := source(entry.Node.Get("patch"), entry.Patch, "patch")
		documents, mistakes := engine.Verbatim(text).Execute(&engine.Render{}, nil)
		if problems.Merge(mistakes.In("patch")); mistakes == nil && len(documents) == 0 {
			problems.Add(entry.At(), "patches", "the patch is empty")
		}
		for _, doc := range documents {
			compiled, err := patch.New(doc.Root, entry.Target)
			if err != nil {
				problems.Add(doc.Locate(doc.Root.At), "patches", "patch: %v", err)
				continue
			}
			patches = append(patches, placedPatch{Patch: compiled, doc: doc})
		}
	}
	return patches, problems
}

// selects reports whether a target selects an object. A limit is a problem of that object.
func (b *builder) selects(target patch.Target, doc engine.Document, root *tree.Node) bool {
	matches, err := target.Matches(root)
	if err != nil {
		b.report(doc, revision.ID{}, problem.New(root.At, "", "%v", err))
	}
	return matches
}

// patch returns an object as the cluster's patches leave it, which may be nil.
// A mistake in it is from then on reported at the last patch that changed it.
func (b *builder) patch(doc engine.Document, root *tree.Node) (engine.Document, *tree.Node) {
	for i, p := range b.patches {
		if !root.Is(tree.Map) || !b.selects(p.Target, doc, root) {
			continue
		}
		id, mistakes := identify(root, false)
		if b.patched[i] = true; mistakes != nil {
			break // They are reported next, at the template.
		}
		patched, err := p.Apply(root)
		if err != nil {
			b.problems.Add(p.at(), "patches", "patch %s: %v", id, err)
			continue
		}
		if !p.shared && bytes.Equal(patched.AppendJSON(nil), root.AppendJSON(nil)) {
			b.problems.Warn(p.at(), "patches", "the patch changes nothing in %s", id)
		}
		if doc, root = p.doc, patched; root != nil {
			root.Place(p.doc.Root.At)
		}
	}
	return doc, root
}

// checkPatched refuses a patch that is for no object: a hotfix must not miss in silence.
func (b *builder) checkPatched() {
	if b.problems.Failed() {
		return
	}
	for i, p := range b.patches {
		if !b.patched[i] && !p.shared {
			b.problems.Add(p.at(), "patches", "the patch matches no object; mend its target, or remove it")
		}
	}
}
