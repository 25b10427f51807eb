package render

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// fluxInstance is one that waits to be expanded, with its place among the objects of its group.
type fluxInstance struct {
	doc   engine.Document
	root  *v1.Node
	group string
	index int
}

func (*fluxInstance) id() v1.ObjectID { return v1.ObjectID{Kind: "FluxInstance"} }

func (b *builder) holdInstance(instance *fluxInstance) {
	first := b.instance
	if first != nil {
		b.report(
			instance.doc,
			instance.id(),
			v1.NewProblem(instance.root.At, "", "a cluster has one Flux, and there is another instance at %s", first.doc.Locate(first.root.At)),
		)
		return
	}
	b.instance = instance
}

func holdsInstance(root *v1.Node) bool {
	return slices.ContainsFunc(objectsIn(root), flux.IsInstance)
}

func (c renderer) addFlux(result *revision.Revision) {
	if c.out.instance == nil {
		return
	}
	var pin v1.FluxPin
	if c.Prior != nil && !c.fleet.env.UpdateFlux[c.Spec.Name] {
		pin = c.Prior.Flux
	}
	pin, advice := c.out.expandFlux(c.fleet.env.Flux, pin, LabelledProduction(c.Spec.Labels), result.Groups)
	c.Spec.Flux, c.Advice = pin, append(c.Advice, c.Spec.Attribute(advice)...)
}

// LabelledProduction reports whether a cluster's labels say that it is for production.
func LabelledProduction(labels map[string]string) bool {
	for key, value := range labels {
		if flux.SaysProduction(value) || value == "true" && flux.SaysProduction(key) {
			return true
		}
	}
	return false
}

// expandFlux puts Flux's objects in the place of the instance. It comes after
// all groups, because the author's own Namespace stands in for Flux's wherever it is.
func (b *builder) expandFlux(library *flux.Library, pin v1.FluxPin, inProduction bool, groups []v1.ObjectGroup) (_ v1.FluxPin, advice v1.Problems) {
	held := b.instance
	instance, problems := flux.Read(held.root, b.Reread)
	b.report(held.doc, held.id(), problems...)
	if instance == nil {
		return v1.FluxPin{}, nil
	}
	expansion, problems := library.Expand(instance, pin)
	b.report(held.doc, held.id(), problems...)
	if expansion == nil {
		return v1.FluxPin{}, nil
	}
	advice = expansion.Advise(inProduction).In(held.id().String())
	for i := range advice {
		advice[i].Position = held.doc.Locate(advice[i].Position)
	}
	objects := make([]v1.Object, 0, len(expansion.Objects))
	b.manifests, b.documents = slices.Grow(b.manifests, cap(objects)), slices.Grow(b.documents, cap(objects))
	for _, o := range expansion.Objects {
		if o.Root.TextOf("kind") == "Namespace" && b.hasOwnNamespace(groups, o.Root.TextOf("metadata", "name")) {
			continue
		}
		doc, root := b.patch(held.doc, o.Root)
		if root != o.Root {
			o.JSON, o.Valid = nil, nil
			for _, loss := range o.Losses(root) {
				if !slices.Contains(o.Losses(o.Root), loss) {
					advice.Warn(doc.Locate(doc.Root.At), "patches", "%s", loss)
				}
			}
		}
		object, ok := b.object(doc, root, o.JSON, true)
		if ok {
			objects = append(objects, object)
			last := &b.manifests[len(b.manifests)-1]
			last.At, last.Valid = expansion.At(o), o.Valid
		}
	}
	group := &groups[groupNamed(groups, held.group)]
	group.Objects = slices.Insert(group.Objects, held.index, objects...)
	return expansion.Pin, advice
}

func groupNamed(groups []v1.ObjectGroup, name string) int {
	return slices.IndexFunc(groups, func(s v1.ObjectGroup) bool { return s.Name == name })
}

// hasOwnNamespace refuses one in a group that waits for Flux, which would wait for it in turn.
func (b *builder) hasOwnNamespace(groups []v1.ObjectGroup, name string) bool {
	for group, object := range revision.Objects(groups) {
		if !object.Is("", "Namespace") || object.Name != name {
			continue
		}
		needs := map[string][]string{}
		for _, other := range groups {
			needs[other.Name] = other.DependsOn
		}
		needs[b.instance.group] = []string{group.Name}
		if group.Name != b.instance.group && findCycle(needs, []string{group.Name}, map[string]bool{}) != nil {
			b.report(
				b.instance.doc,
				b.instance.id(),
				v1.NewProblem(b.instance.root.At, "", "its namespace is in group %s, which depends on this one; move it here", group.Name),
			)
		}
		return true
	}
	return false
}

// Flux renders the FluxInstance in a file of manifests, and leaves out the rest. With none, it returns no objects.
func Flux(ctx context.Context, file engine.Source, env Environment, inProduction bool) ([]v1.Object, v1.Problems) {
	env.complete()
	b := builder{Render: engine.Render{Cancel: ctx.Done()}}
	defer b.Close()
	documents, problems := engine.Verbatim(file).Execute(&b.Render, nil)
	if problems != nil {
		return nil, problems
	}
	var instances []engine.Document
	for _, doc := range documents {
		for _, doc.Root = range objectsIn(doc.Root) {
			if flux.IsInstance(doc.Root) {
				instances = append(instances, doc)
			}
		}
	}
	groups := []v1.ObjectGroup{b.section(v1.ObjectGroup{}, instances, true)}
	if b.instance != nil {
		labels := map[string]string{}
		for _, label := range b.instance.root.Get("metadata", "labels").Children() {
			labels[label.Key] = label.Text
		}
		_, advice := b.expandFlux(env.Flux, v1.FluxPin{}, inProduction || LabelledProduction(labels), groups)
		b.problems.Merge(advice)
	}
	b.validate(env.Validator)
	if b.problems.Failed() {
		return nil, b.problems
	}
	return groups[0].Objects, b.problems
}
