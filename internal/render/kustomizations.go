package render

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// maxBuiltBytes bounds what the kustomizations of one plan give together.
const maxBuiltBytes = 512 << 20

// kustomizations builds each once, however many versions and clusters have it.
type kustomizations struct {
	builder kustomize.Builder
	// known are by digest.
	known map[string]func() (kustomize.Output, v1.Problems)
	bytes atomic.Int64
}

// kustomization is that of one group.
type kustomization struct {
	digest string
	// build returns the same each time. A group that is taken from a released revision is never built.
	build func() (kustomize.Output, v1.Problems)
	// locate maps a place among its files to the author's.
	locate func(v1.Position) v1.Position
}

// of returns nil for a group that has none. It is not safe for concurrent use.
func (all *kustomizations) of(group v1.Group, secrets *hidden.Filler) *kustomization {
	k := group.Kustomize
	if k == nil || k.Dir == "" || len(k.Files)+len(k.BinaryFiles) == 0 { // Such a document has been refused.
		return nil
	}
	if secrets != nil {
		k = new(*k)
		k.Files = secrets.BindAll(k.Files)
	}
	content, _ := json.Marshal(k) // It holds only text.
	digest := v1.FileDigest(string(content) + secretsText(group))
	if all.known == nil {
		all.known = map[string]func() (kustomize.Output, v1.Problems){}
	}
	if all.known[digest] == nil {
		all.known[digest] = sync.OnceValues(func() (kustomize.Output, v1.Problems) { return all.build(k, secrets) })
	}
	return &kustomization{digest, all.known[digest], func(at v1.Position) v1.Position {
		if at.File == "" {
			return k.At("dir")
		}
		file := source(cmp.Or(k.Node.Get("files", at.File), k.Node.Get("binaryFiles", at.File)), "", at.File)
		if file.Block {
			file.At.Line += at.Line
		}
		return file.At
	}}
}

func (all *kustomizations) build(k *v1.Kustomization, secrets *hidden.Filler) (out kustomize.Output, problems v1.Problems) {
	switch {
	case all.builder == nil:
		problems.Add(v1.Position{}, "kustomize", "this command does not build kustomizations")
	case all.bytes.Load() > maxBuiltBytes:
		const message = "the kustomizations of one plan exceed the limit of %d MiB in memory; plan fewer templates at a time"
		problems.Add(v1.Position{}, "kustomize", message, maxBuiltBytes>>20)
	default:
		out, problems = kustomize.Build(k, all.builder)
		problems.Merge(fillBuilt(secrets, out.Objects))
		all.bytes.Add(int64(out.Size))
	}
	return out, problems
}

func (k *kustomization) objects(group string) ([]kustomize.Object, v1.Problems) {
	out, problems := k.build()
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].Position = k.locate(problems[i].Position)
	}
	return out.Objects, problems.In("in " + group)
}

// checkKustomizations builds those of the versions that are not published yet, so that one with no cluster is checked too.
func (f *Fleet) checkKustomizations() {
	type versionGroup struct {
		version *Version
		section
	}
	var groups []versionGroup
	for _, v := range f.Templates {
		for _, group := range v.groups {
			if group.kustomization != nil && f.env.Kustomize != nil && f.Stored.Templates[v.Document.Ref()] == nil {
				groups = append(groups, versionGroup{v, group})
			}
		}
	}
	for group, problems := range parallel.Map(groups, func(g versionGroup) v1.Problems {
		_, problems := g.kustomization.objects(g.Name)
		return problems
	}) {
		group.version.Problems.Merge(problems.In("template " + group.version.Document.Ref().String()))
	}
}

// kustomizedSection returns the objects of a kustomization as the group's namespace and the cluster's patches leave them.
func (b *builder) kustomizedSection(group section) v1.ObjectGroup {
	objects, problems := group.kustomization.objects(group.Name)
	b.problems.Merge(problems)
	s := group.ObjectGroup
	s.Objects = make([]v1.Object, 0, len(objects))
	for _, built := range objects {
		doc, root := b.patch(engine.Foreign(built.Root, group.kustomization.locate), b.inNamespace(built.Root))
		if flux.Expands(root) {
			b.holdInstance(&fluxInstance{doc, root, s.Name, len(s.Objects)})
			continue
		}
		if root != built.Root {
			built = kustomize.Object{}
		}
		if object, ok := b.object(doc, root, built.JSON, true); ok {
			s.Objects = append(s.Objects, object)
			b.manifests[len(b.manifests)-1].Valid = built.Valid
		}
	}
	return s
}
