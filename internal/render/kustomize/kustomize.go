// Package kustomize finds the files that a kustomization reaches, and turns what kustomize makes of those into objects
// that know their lines. Whoever calls it hands in the Builder that runs kustomize.
//
// The File of each position here is a path within the folder. It is empty for the place that names the kustomization.
package kustomize

import (
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maxBuiltNodes bounds the keys and values of what one kustomization gives.
const maxBuiltNodes = 4_000_000

// Inputs are all that a build reads. Paths have slashes.
type Inputs struct {
	Dir   string
	Files map[string][]byte
	// Links holds, for each path that passes through a symbolic link, the path that it leads to.
	Links map[string]string
	// ReadsAnywhere is true if a kustomization names a file outside its own folder, which only ReachAnywhere allows.
	ReadsAnywhere bool
}

// Builder runs kustomize, and returns the objects as JSON, one to a line.
type Builder func(Inputs) ([]byte, error)

// Object is one that a kustomization gives. Clusters share it, so nothing may change it.
type Object struct {
	Root *v1.Node
	// JSON is nil if it holds a secret.
	JSON []byte
	// Valid lets the validator cache its result.
	Valid *atomic.Bool
}

// Output is what a kustomization gives.
type Output struct {
	Objects []Object
	// Size is about the bytes that the objects take in memory.
	Size int
}

// Build returns the objects of a stored kustomization, in the order in which kubectl prints them.
func Build(k *v1.Kustomization, build Builder) (Output, v1.Problems) {
	reached, problems := Reach(newStoredFolder(k), k.Dir)
	if problems != nil {
		return Output{}, problems
	}
	out, problems := reached.Build(build)
	reached.markCopiedSecrets(out.Objects)
	return out, problems
}

// Build returns the objects of a kustomization that has been reached without problems.
func (r *Reached) Build(build Builder) (_ Output, problems v1.Problems) {
	built, err := build(r.Inputs)
	if err != nil {
		return Output{}, r.explain(err)
	}

	nodes := tree.EstimateNodes(string(built))
	if nodes > maxBuiltNodes || len(built) > revision.MaxBytes {
		problems.Add(v1.Position{}, field, "what the kustomization gives exceeds the limit of %d MiB and %d keys and values",
			revision.MaxBytes>>20, maxBuiltNodes)
		return Output{}, problems
	}
	roots, problems := v1.ReadJSON("", built)
	if problems != nil {
		return Output{}, problems
	}
	const bytesPerNode = 100
	out := Output{Size: 2*len(built) + nodes*bytesPerNode}
	origins := newOrigins(r.documents)
	for _, root := range roots {
		origins.place(root)
		out.Objects = append(out.Objects, Object{Root: root, JSON: root.AppendJSON(nil), Valid: &atomic.Bool{}})
	}
	return out, nil
}
