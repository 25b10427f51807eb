package render

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/patch"
)

// placedPatch is a patch with the place where it was written.
type placedPatch struct {
	*patch.Patch
	doc engine.Document
	// shared tells that it is a profile's, which serves templates that it has nothing to do in.
	shared bool
	// key is the same for the same patch, wherever it was read from.
	key string
}

func (p placedPatch) at() v1.Position { return p.doc.Locate(p.doc.Root.At) }

// compilePatches reads patches as Kubernetes reads YAML. They are not templates.
func compilePatches(written []v1.Patch) (patches []placedPatch, problems v1.Problems) {
	for _, entry := range written {
		secrets := hidden.NewFiller(entry.Secrets, nil) // No answer of a form gets into a patch.
		text := source(entry.Node.Get("patch"), secrets.Bind(entry.Patch), "patch")
		documents, mistakes := engine.Verbatim(text).Execute(&engine.Render{}, nil)
		mistakes.Merge(fillSecrets(secrets, documents))
		problems.Merge(mistakes.In("patch"))
		if mistakes == nil && len(documents) == 0 {
			problems.Add(entry.At(), "patches", "the patch is empty")
		}
		content, _ := json.Marshal(entry) // Documents hold only what JSON can.
		for i, doc := range documents {
			compiled, err := patch.New(doc.Root, entry.Target)
			if err != nil {
				problems.Add(doc.Locate(doc.Root.At), "patches", "patch: %v", err)
				continue
			}
			patches = append(patches, placedPatch{Patch: compiled, doc: doc, key: fmt.Sprintf("%d %s", i, content)})
		}
	}
	return patches, problems
}

// selects reports whether a target selects an object. A limit is a problem of that object.
func (b *builder) selects(target patch.Target, doc engine.Document, root *v1.Node) bool {
	matches, err := target.Matches(root)
	if err != nil {
		b.report(doc, v1.ObjectID{}, v1.NewProblem(root.At, "", "%v", err))
	}
	return matches
}

// Patched is an object before and after the patches.
type Patched struct {
	// Result has no JSON if a patch deletes the object.
	Original, Result v1.Object
	// Own tells that a patch of the cluster's own is among them, and not only its profile's.
	Own bool
	// shared has the keys of the profile's patches among them.
	shared []string
}

// renderPatched also returns the objects that patches have changed.
func (c *Cluster) renderPatched(ctx context.Context, earlier *reuse) (*revision.Revision, []Patched, v1.Problems) {
	var patched []Patched
	rendered, problems := c.render(ctx, &patched, earlier)
	return rendered, patched, problems
}

func (b *builder) keepOriginal(original, result *v1.Node, own bool, shared []string) {
	if b.originals == nil || original == result {
		return
	}
	id, _ := identify(original, false) // A patch has been applied, so it has no mistakes.
	object := func(root *v1.Node) v1.Object {
		if root == nil {
			return v1.Object{ObjectID: id}
		}
		return v1.Object{ObjectID: id, JSON: root.AppendJSON(nil), Secrets: new(builder).secrets(root, nil, nil)}
	}
	*b.originals = append(*b.originals, Patched{object(original), object(result), own, shared})
}

// patch returns an object as the cluster's patches leave it, which may be nil.
// A mistake in it is from then on reported at the last patch that changed it.
func (b *builder) patch(doc engine.Document, root *v1.Node) (engine.Document, *v1.Node) {
	original, own := root, false
	var shared []string
	for i, p := range b.patches {
		if !root.Is(v1.MapNode) || !b.selects(p.Target, doc, root) {
			continue
		}
		id, mistakes := identify(root, false)
		b.patched[i] = true
		if mistakes != nil {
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
		if p.shared {
			shared = append(shared, p.key)
		} else {
			own = true
		}
		doc, root = p.doc, patched
		if root != nil {
			root.Place(p.doc.Root.At)
		}
	}
	b.keepOriginal(original, root, own, shared)
	return doc, root
}

// checkPatched refuses a patch that is for no object: a hotfix must not miss in silence.
func (b *builder) checkPatched() {
	if b.problems.Failed() {
		return
	}
	for i, p := range b.patches {
		if !b.patched[i] && !p.shared {
			b.problems.Add(p.at(), "patches", "the patch matches no object; fix its target, or remove it")
		}
	}
}

// LostPatch is a profile's patch that has changed some objects of a cluster, and now matches none.
type LostPatch struct {
	patch   placedPatch
	profile string
	// objects names those that it has changed.
	objects string
}

// patchIsLost ends the notice of a LostPatch.
const patchIsLost = ", and now matches no object"

// Notice tells of it in a plan.
func (l LostPatch) Notice() v1.Notice {
	return v1.Notice{Kind: v1.NoticeAdvice, Message: "a patch of profile " + l.profile + " has changed " + l.objects + patchIsLost}
}

// IsLostPatch reports whether the notice is that of a LostPatch.
func IsLostPatch(n v1.Notice) bool {
	return n.Kind == v1.NoticeAdvice && strings.HasSuffix(n.Message, patchIsLost)
}

// HasUnmatchedPatch reports whether a patch of its profile has found no object in a rendered cluster.
func (c *Cluster) HasUnmatchedPatch() bool { return slices.Contains(c.matched, false) }

// LostPatches compares a rendered cluster with what patches did in its former state.
func (c *Cluster) LostPatches(former []Patched) (lost []LostPatch) {
	profile := c.Spec.Profile.Of()
	if c.fleet.takesPatchesOf(&c.Spec, v1.DefaultProfile) {
		profile = v1.DefaultProfile
	}
	for i, matched := range c.matched {
		var objects []v1.ObjectID
		for _, p := range former {
			if !matched && slices.Contains(p.shared, c.patches[i].key) {
				objects = append(objects, p.Original.ObjectID)
			}
		}
		if objects == nil {
			continue
		}
		text := objects[0].String()
		if len(objects) > 1 {
			text += fmt.Sprintf(" and %d more", len(objects)-1)
		}
		lost = append(lost, LostPatch{c.patches[i], profile, text})
	}
	return lost
}

// CheckLostPatches refuses those that match in no other cluster either. It judges them as CheckProfilePatches does.
func (f *Fleet) CheckLostPatches(lost []LostPatch) (problems v1.Problems) {
	judged := map[[2]string]bool{}
	for _, l := range lost {
		key := [2]string{l.profile, l.patch.key}
		if !judged[key] && !f.hasUnplannedUser(l.profile) && f.missedIn(l.profile, l.patch) != nil {
			problems.Add(l.patch.at(), "patches", "profile %s: the patch has changed %s, and would match no object in any cluster; "+
				"make its target match in both versions, or remove it", l.profile, l.objects)
		}
		judged[key] = true
	}
	return problems
}

// CheckProfilePatches refuses a patch of a profile among the documents that matches no object in any cluster.
// Call it once the clusters have been rendered. It judges a patch only if some cluster has it, and all those were rendered.
func (f *Fleet) CheckProfilePatches() (problems v1.Problems) {
	for _, doc := range document.Only[*v1.ProfileDocument](f.Documents) {
		patches, _ := compilePatches(doc.Spec.Patches) // Its mistakes have been reported.
		if len(patches) == 0 || f.hasUnplannedUser(doc.Metadata.Name) {
			continue
		}
		for _, p := range patches {
			missed := f.missedIn(doc.Metadata.Name, p)
			if missed != nil {
				problems.Add(p.at(), "patches", "profile %s: the patch matches no object in any cluster; it was tried in %s; fix its target, or remove it",
					doc.Metadata.Name, problem.Names("cluster", missed))
			}
		}
	}
	return problems
}

// takesPatchesOf reports whether a cluster has a profile's patches: as its own, or filled in from the default one.
func (f *Fleet) takesPatchesOf(spec *Spec, profile string) bool {
	if spec.Addon != nil {
		return false
	}
	own := f.Profiles.Document(spec.Profile.Name)
	return spec.Profile.Of() == profile || profile == v1.DefaultProfile && own != nil && own.Spec.Patches == nil
}

func (f *Fleet) hasUnplannedUser(profile string) bool {
	planned := make(map[string]bool, len(f.Clusters))
	for _, c := range f.Clusters {
		planned[c.Spec.Name] = true
	}
	for name, spec := range f.Stored.Clusters {
		if !planned[name] && f.takesPatchesOf(spec, profile) {
			return true
		}
	}
	return false
}

// missedIn returns the clusters that have a profile's patch, unless it has matched or may match in one of them.
func (f *Fleet) missedIn(profile string, patch placedPatch) (clusters []string) {
	for _, c := range f.Clusters {
		if !f.takesPatchesOf(&c.Spec, profile) {
			continue
		}
		i := slices.IndexFunc(c.patches, func(p placedPatch) bool { return p.key == patch.key })
		if i < 0 || c.matched == nil || c.matched[i] {
			return nil
		}
		clusters = append(clusters, c.Spec.Name)
	}
	return clusters
}
