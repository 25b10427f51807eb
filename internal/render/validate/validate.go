// Package validate checks manifests without a cluster: built-in kinds
// against Kubernetes' Go types, and custom resources against their CRDs with
// the API server's own code. Of a kind with no known schema, only the keyed
// lists of its metadata are checked.
package validate

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Manifest is a rendered object with its tree. Problems take their positions from the tree, which is not kept after the check.
type Manifest struct {
	v1.Object
	Root *v1.Node
	// Shape and Holes may be set, as in tree.Shaped. Once an object of a built-in kind has passed, only the holes of
	// others of its shape are checked.
	Shape *tree.Shape
	Holes []*v1.Node
	// At is for the caller, if the tree has no positions.
	At v1.Position
	// Valid may be set for an object that many revisions share. An object of a built-in kind is not checked again once
	// it has passed.
	Valid *atomic.Bool
	// RuleCost is set by Check: what the CEL rules of its CRD have spent.
	RuleCost int64
}

// Validator checks manifests. It compiles each distinct CRD once, and is safe for concurrent use.
type Validator struct {
	// Valid may be set before the first check.
	Valid Record

	given  map[schema.GroupKind]*definition
	passed parallel.Memo[verdict]

	mutex    sync.Mutex
	compiled map[string]func() *definition
}

// maxCompiled bounds the cache, for fleets whose CRDs differ from cluster to cluster.
const maxCompiled = 512

// New returns a validator that also knows the CRDs among the given objects.
func New(objects []*v1.Node) (*Validator, v1.Problems) {
	v := &Validator{given: map[schema.GroupKind]*definition{}}
	var problems v1.Problems
	for _, object := range objects {
		if kindOf(object) != apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
			continue
		}
		d := compile(object, object.AppendJSON(nil))
		problems.Merge(slices.Clone(d.problems).In("CustomResourceDefinition " + object.TextOf("metadata", "name")))
		v.given[d.kind] = d
	}
	return v, problems
}

func kindOf(object *v1.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.TextOf("apiVersion"), object.TextOf("kind"))
}

// Check reports the problems of each manifest of one revision, by its index.
// The revision's own CRDs take precedence over those given to New.
func (v *Validator) Check(manifests []Manifest, report func(index int, problems v1.Problems)) {
	v.CheckBeside(Checked{}, manifests, report)
}

// CheckBeside is Check for a revision whose other objects have passed before.
func (v *Validator) CheckBeside(before Checked, manifests []Manifest, report func(index int, problems v1.Problems)) {
	own := v.definitionsOf(before)
	for i, m := range manifests {
		if m.IsCRD() {
			d := v.definition(m)
			own[d.kind] = d
			problems := slices.Clone(d.problems)
			if d.hasDuplicates { // Found again, since an equal CRD may have other lines and secrets.
				problems.Merge(checkLists(m.Root, kindOf(m.Root)))
			}
			report(i, problems)
		}
	}
	budget := ruleBudget - before.RuleCost
	for i, m := range manifests {
		kind := kindOf(m.Root)
		d := own[kind.GroupKind()]
		if d == nil {
			d = v.given[kind.GroupKind()]
		}
		goType, builtIn := scheme.Scheme.AllKnownTypes()[kind]
		switch {
		case m.IsCRD():
		case d != nil:
			left := budget
			report(i, v.checkCustom(d, m, kind.Version, &budget))
			manifests[i].RuleCost = left - budget
		case builtIn && m.Valid != nil && m.Valid.Load():
		case builtIn:
			problems := checkShaped(m, kind, goType)
			report(i, problems)
			if m.Valid != nil {
				m.Valid.Store(problems == nil)
			}
		case scheme.Scheme.IsGroupRegistered(kind.Group):
			report(i, append(warnUnknownKind(m.Root, kind), checkLists(m.Root, kind)...))
		default:
			report(i, checkLists(m.Root, kind))
		}
	}
}

// Admit checks a custom resource whose CRD was given to New, and returns it with its defaults. For other objects it
// returns nil.
func (v *Validator) Admit(root *v1.Node) (map[string]any, v1.Problems) {
	kind := kindOf(root)
	d := v.given[kind.GroupKind()]
	if d == nil {
		return nil, nil
	}
	return d.check(Manifest{Root: root}, kind.Version, new(int64(ruleBudget)))
}

// warnUnknownKind warns of a kind that a built-in API group does not have. It is no error, since a newer Kubernetes may
// have it.
func warnUnknownKind(root *v1.Node, kind schema.GroupVersionKind) (problems v1.Problems) {
	hint := problem.Suggest(kind.Kind, slices.Collect(maps.Keys(scheme.Scheme.KnownTypes(kind.GroupVersion()))))
	var versions []string
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		prerelease := strings.Contains(version.Version, "a") // alpha or beta
		if !prerelease && scheme.Scheme.Recognizes(version.WithKind(kind.Kind)) {
			versions = append(versions, version.String())
		}
	}
	if versions != nil {
		hint = "; did you mean apiVersion " + slices.Max(versions) + "?"
	}
	problems.Warn(root.Where("kind"), "kind", "%s has no such kind, so it is not checked%s", kind.GroupVersion(), hint)
	return problems
}

func (v *Validator) definition(m Manifest) *definition {
	v.mutex.Lock()
	get := v.compiled[string(m.JSON)]
	if get == nil {
		if v.compiled == nil || len(v.compiled) >= maxCompiled {
			v.compiled = map[string]func() *definition{}
		}
		get = sync.OnceValue(func() *definition { return v.compileUnlessValid(m) })
		v.compiled[string(m.JSON)] = get
	}
	v.mutex.Unlock()
	return get()
}

// Against checks a document against a Go type. Unlike Check, it does not expect a Kubernetes object.
func Against(root *v1.Node, goType reflect.Type) v1.Problems {
	var w walker
	w.walk(root, goType, nil)
	return w.problems
}

func checkBuiltIn(root *v1.Node, goType reflect.Type) v1.Problems {
	var w walker
	w.walk(root, goType, nil)
	w.checkName(root)
	return w.problems
}
