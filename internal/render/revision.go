package render

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

const (
	// A version stops being rendered once this many of its clusters, in a row or
	// in all, have exceeded a limit: each may have cost a second.
	maxStreak, maxRunaways = 3, 20
	// maxProblems bounds what one cluster reports.
	maxProblems = 100
)

// Render returns the cluster's revision, or nil if it has errors. Different
// clusters may be rendered at the same time.
func (c *Cluster) Render(ctx context.Context) (*revision.Revision, v1.Problems) {
	return c.render(ctx, nil, nil)
}

// render sets a list to the objects that patches change, unless that is nil. What it may reuse may be nil too.
func (c *Cluster) render(ctx context.Context, originals *[]Patched, earlier *reuse) (*revision.Revision, v1.Problems) {
	return c.renderWith(ctx, originals, earlier, nil)
}

// renderWith takes the custom kinds that an earlier attempt has found to be cluster-scoped.
func (c *Cluster) renderWith(ctx context.Context, originals *[]Patched, earlier *reuse, clusterScoped kindSet) (*revision.Revision, v1.Problems) {
	problems := c.Problems()
	if problems.Failed() {
		return nil, problems
	}
	if !c.Spec.Installed() {
		c.crds = crdsIn(nil)
		return &revision.Revision{DependsOn: c.binding.DependsOn}, problems
	}
	v := c.Version
	if v.streak.Load() >= maxStreak || v.runaways.Load() >= maxRunaways {
		problems.Add(c.at, "", "not rendered, because cluster after cluster of %s exceeds a limit", c.Spec.Template)
		return nil, c.Spec.Attribute(problems)
	}
	b := &builder{
		Render:         engine.Render{Cancel: ctx.Done(), Nests: holdsInstance},
		data:           c.data(),
		patches:        c.patches,
		patched:        make([]bool, len(c.patches)),
		originals:      originals,
		ignoreRules:    v.ignoreRules,
		ignoreRuleUsed: make([]bool, len(v.ignoreRules)),
		first:          map[v1.ObjectID]int{},
		driven:         c.HasMachines(),
		scopes:         scopes{cluster: maps.Clone(clusterScoped)},
	}
	defer b.Close()
	b.Lease = engine.NewLease(ctx)
	defer b.Lease.Shrink(0)
	c.Advice, c.Risks, c.reused = nil, nil, nil
	r := renderer{Cluster: c, out: b, reuse: earlier}
	result := r.run(ctx)
	if stale := r.staleGroups(result); stale != nil {
		b.Lease.Shrink(0)
		*originals = nil
		return c.renderWith(ctx, originals, earlier.without(stale), clusterScoped)
	}
	if b.scopes.correct(result) {
		b.Lease.Shrink(0)
		if originals != nil {
			*originals = nil
		}
		return c.renderWith(ctx, originals, earlier, b.scopes.cluster)
	}
	c.fleet.budget.Charge(&b.Render)
	if b.Exhausted() || b.overflowed {
		v.runaways.Add(1)
		v.streak.Add(1)
	} else {
		v.streak.Store(0)
		b.checkPatched()
		r.checkIgnoreRules()
		b.validate(c.fleet.env.Validator)
	}
	problems.Merge(c.Spec.Attribute(b.problems))
	if problems.Failed() {
		return nil, problems.Sorted()
	}
	c.matched = b.patched
	if len(c.fleet.Addons) > 0 {
		c.crds = crdsIn(result.Groups)
	}
	for _, group := range b.reused {
		c.reused = append(c.reused, reusedGroup{group.name, group.key, group.Patches != nil})
	}
	r.leaveReceipts(result)
	return result, problems
}

// renderer renders one cluster once. It completes the cluster's spec with what only rendering finds out.
type renderer struct {
	*Cluster
	out   *builder
	reuse *reuse
}

// run goes through the phases of rendering. The revision is valid only if the builder has no errors afterwards.
func (c renderer) run(ctx context.Context) *revision.Revision {
	c.startUsage(ctx)
	result := &revision.Revision{Infrastructure: c.infrastructure(), Health: c.Version.health, DataKinds: c.Version.dataKinds}
	c.addMachines(result) // Charts need the version that the driver builds.
	result.Groups = c.groupSections(ctx)
	result.Standby = c.out.standby
	c.checkRotatedDraws()
	c.addProfileManifests(result)
	c.nameTemplates(ctx, result)
	c.addFlux(result)
	c.confine(result)
	if c.binding != nil {
		result.DependsOn = c.binding.DependsOn
	}
	return result
}

// builder turns the output of one cluster's bodies into objects.
type builder struct {
	engine.Render
	data     map[string]any
	problems v1.Problems
	// patched tells which of the patches have found an object.
	patches []placedPatch
	patched []bool
	// originals collects the objects that they change, unless it is nil.
	originals *[]Patched
	// ignoreRuleUsed tells the same of the template's ignoreFields.
	ignoreRules    []ignoreRule
	ignoreRuleUsed []bool
	// manifests are the objects of the groups, and documents where each came from.
	manifests []validate.Manifest
	documents []engine.Document
	first     map[v1.ObjectID]int
	scopes    scopes
	// namespace is that of the group which is being rendered.
	namespace string
	// forDriver holds the infrastructure's documents, with their places in the template, if a driver is to read them.
	driven    bool
	forDriver []*v1.Node
	instance  *fluxInstance
	// reused are the groups that were taken as they are, and rendered those that may get a receipt.
	reused, rendered []*groupRecord
	// standby are the sections of the charts' test and delete hooks.
	standby []v1.ObjectGroup
	// warned are the indexes of the manifests that validation has anything to say of.
	warned []int

	scratch        []byte
	objects, bytes int
	overflowed     bool
}

// report takes problems whose positions are in a document's printed text.
func (b *builder) report(doc engine.Document, id v1.ObjectID, found ...v1.Problem) {
	for _, p := range found[:min(len(found), max(0, maxProblems-len(b.problems)))] {
		p.Position = doc.Locate(p.Position)
		if id.Kind != "" {
			p.Message = id.String() + ": " + p.Message
		}
		b.problems = append(b.problems, p)
	}
}

func (b *builder) validate(v *validate.Validator) {
	v.CheckBeside(b.checkedBefore(), b.manifests, func(i int, found v1.Problems) {
		if len(found) > 0 {
			b.warned = append(b.warned, i)
		}
		for j := range found {
			found[j].Position = cmp.Or(found[j].Position, b.manifests[i].At)
		}
		b.report(b.documents[i], b.manifests[i].ObjectID, found...)
	})
}

func (b *builder) execute(s section) []engine.Document {
	documents, problems := s.body.Execute(&b.Render, b.data)
	problems.Merge(fillSecrets(s.secrets, documents))
	b.problems.Merge(problems.In("in " + s.Name))
	return documents
}

// manifestSection renders a group that is no chart.
func (b *builder) manifestSection(group section) v1.ObjectGroup {
	b.namespace = group.namespace
	defer func() { b.namespace = "" }()
	if group.kustomization != nil {
		return b.kustomizedSection(group)
	}
	return b.section(group.ObjectGroup, b.executeAll(group), true)
}

// executeAll runs a group's body, or the files of its folder.
func (b *builder) executeAll(group section) []engine.Document {
	documents := b.execute(group)
	for _, file := range group.files {
		if b.Exhausted() || len(b.problems) >= maxProblems || len(documents) > revision.MaxObjects {
			break
		}
		documents = append(documents, b.execute(section{ObjectGroup: group.ObjectGroup, body: file, secrets: group.secrets})...)
	}
	return documents
}

func (b *builder) section(s v1.ObjectGroup, documents []engine.Document, forAgent bool) v1.ObjectGroup {
	s.Objects = make([]v1.Object, 0, len(documents))
	b.manifests, b.documents = slices.Grow(b.manifests, len(documents)), slices.Grow(b.documents, len(documents))
	if len(b.first) == 0 {
		b.first = make(map[v1.ObjectID]int, len(documents))
	}
	for _, doc := range documents {
		for _, root := range objectsIn(doc.Root) {
			doc, root := b.patch(doc, b.inNamespace(root))
			if forAgent && flux.Expands(root) {
				b.holdInstance(&fluxInstance{doc, root, s.Name, len(s.Objects)})
				continue
			}
			object, ok := b.object(doc, root, nil, forAgent)
			if !ok {
				continue
			}
			s.Objects = append(s.Objects, object)
			if root == doc.Root { // Only the JSON outlives the render. A List may also hold a FluxInstance.
				b.Recycle(doc)
			}
			if b.driven && !forAgent {
				b.forDriver = append(b.forDriver, root.Copy(func(n *v1.Node) { n.At = doc.Locate(n.At) }))
			}
		}
	}
	return s
}

// objectsIn opens a List.
func objectsIn(root *v1.Node) []*v1.Node {
	items := root.Get("items")
	if root.TextOf("kind") == "List" && !root.Secret && items.Is(v1.ListNode) && !items.Secret {
		return items.Items
	}
	return []*v1.Node{root}
}

// object takes the JSON of the root too, if that is known and holds no secret.
func (b *builder) object(doc engine.Document, root *v1.Node, text []byte, forAgent bool) (v1.Object, bool) {
	if b.overflowed || root == nil {
		return v1.Object{}, false
	}
	id, mistakes := identify(root, forAgent)
	if mistakes != nil {
		b.report(doc, v1.ObjectID{}, mistakes...)
		return v1.Object{}, false
	}
	object := v1.Object{ObjectID: id, JSON: text}
	shaped := doc.Shaped(root)
	if text == nil {
		b.scratch = shaped.AppendJSON(b.scratch[:0])
		object.JSON = slices.Clone(b.scratch)
	}
	if text == nil && shaped.HoldsSecret() {
		object.Secrets = b.secrets(root, make([]step, 0, 16), nil)
	}
	annotations := root.Get("metadata", "annotations")
	object.Keep = revision.KeepMark(func(key string) string { return annotations.TextOf(key) }) != ""
	b.objects, b.bytes = b.objects+1, b.bytes+len(object.JSON)
	b.overflowed = b.objects > revision.MaxObjects || b.bytes > revision.MaxBytes
	if b.overflowed {
		b.problems.Add(doc.Locate(root.At), "", "the revision exceeds the limit of %d objects and %d MiB", revision.MaxObjects, revision.MaxBytes>>20)
		return object, false
	}
	if !forAgent {
		return object, true
	}
	if object.IsCRD() {
		b.scopes.noteCRD(root)
	}
	object.Ignore = b.ignoredIn(doc, root)
	id.Namespace = cmp.Or(id.Namespace, "default") // Where the agent puts it, if its kind has namespaces.
	i, twice := b.first[id]
	if twice && len(b.problems) < maxProblems {
		b.report(
			doc,
			object.ObjectID,
			v1.NewProblem(
				root.At,
				"metadata.name",
				"this object is rendered twice, first at %s; remove or rename one",
				b.documents[i].Locate(b.manifests[i].Root.At),
			),
		)
		return object, false
	}
	b.first[id] = len(b.manifests)
	b.manifests = append(b.manifests, validate.Manifest{Object: object, Root: root, Shape: shaped.Shape, Holes: shaped.Holes})
	b.documents = append(b.documents, doc)
	return object, true
}

// identify reads an object's identity. A driver's documents need none.
func identify(root *v1.Node, required bool) (id v1.ObjectID, problems v1.Problems) {
	if root.Kind != v1.MapNode {
		problems.Add(root.At, "", "a document must be a map, not %s; only toYaml, toJson, include and raw print structure", root.Kind)
		return id, problems
	}
	read := func(needed bool, keys ...string) string {
		node := root.Get(keys...)
		if node.Is(v1.StringNode) && node.Text != "" && !node.Secret {
			return node.Text
		}
		field := strings.Join(keys, ".")
		switch {
		case node.Absent() || node.Kind == v1.StringNode && node.Text == "":
			if needed {
				problems.Add(root.Where(keys...), field, "%s needs %s", cmp.Or(id.Kind, "an object"), field)
			}
		case node.Secret:
			problems.Add(node.At, field, "%s comes from a secret, which plans and statuses would then show; use another value", field)
		case required:
			problems.Add(node.At, field, "%s must be text, not %s; put quotes around it, or pipe it to quote", field, node.Kind)
		default:
			return node.Text
		}
		return ""
	}
	id.Kind = read(required, "kind")
	group, _, grouped := strings.Cut(read(required, "apiVersion"), "/")
	if grouped {
		id.APIGroup = group
	}
	id.Name, id.Namespace = read(required, "metadata", "name"), read(false, "metadata", "namespace")
	return id, problems
}

// secrets appends the pointers of the values that came from a secret.
func (b *builder) secrets(node *v1.Node, path []step, pointers []string) []string {
	if b.bytes > revision.MaxBytes {
		return nil
	}
	if node.Secret {
		var pointer strings.Builder
		for _, s := range path {
			pointer.WriteString(s.parent.Step("", s.index))
		}
		b.bytes += pointer.Len() // They are stored with the revision.
		return append(pointers, pointer.String())
	}
	for i, item := range node.Items {
		pointers = b.secrets(item, append(path, step{node, i}), pointers)
	}
	return pointers
}

// step is one on a way into a tree, which becomes a pointer only if it leads to a secret.
type step struct {
	parent *v1.Node
	index  int
}
