package flux

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Expansion is the result of expanding an instance.
type Expansion struct {
	Pin     v1.FluxPin
	Objects []Object

	instance *Instance
	// deleted holds the objects that its patches have deleted.
	deleted []Object
}

// Object is one manifest of Flux. Expansions share them, so nothing may change one.
type Object struct {
	Root *v1.Node
	// JSON is that of Root, unless some value there is a secret.
	JSON []byte
	// Valid lets the validator cache its result.
	Valid *atomic.Bool

	// released is its original name in the release. A patch can select it by that name too.
	released string
	// args are a controller's before any patch.
	args []string
	// losses are those of the instance's own patches.
	losses []string
	// patchedBy is the number of the last patch of the object, counted from 1. argsBy is that of the last to change
	// args.
	patchedBy, argsBy int
	// field is the field under spec that the object comes from.
	field string
}

// At returns the part of the instance that a mistake in one of its objects is most likely due to.
func (e *Expansion) At(o Object) v1.Position {
	if o.patchedBy > 0 {
		return e.instance.patches[o.patchedBy-1].at
	}
	return e.instance.At("spec", o.field)
}

// Expand builds an instance. A cluster that has a pin stays on that release
// until the instance asks for another version.
func (l *Library) Expand(in *Instance, pin v1.FluxPin) (*Expansion, v1.Problems) {
	c := checker{Instance: in}
	version, err := l.resolve(in.Distribution.Version, pin)
	if err != nil {
		c.refuse("spec.distribution.version", "%v", err)
		return nil, c.problems
	}
	shared, err := once(l, l.installations, in.key(Tag(version)), func() (*installation, error) {
		r, err := l.release(version)
		if err != nil {
			return nil, err
		}
		return install(in, version, r)
	})
	if err != nil {
		c.refuse("spec.distribution.version", "%v", err)
		return nil, c.problems
	}
	own := shared.finish(in, shared.sync(in))
	problems := in.patchProblems(shared.patched, own)
	if problems.Failed() {
		return nil, problems
	}
	return &Expansion{
		Pin:      v1.FluxPin{Version: Tag(version), Range: in.Distribution.Version},
		Objects:  slices.Concat(shared.objects, own.objects),
		instance: in,
		deleted:  shared.deleted,
	}, problems
}

// key is the same for instances that differ only in what they sync, as those of a fleet mostly do.
func (in *Instance) key(version string) string {
	s := in.spec
	s.Distribution.Version = version
	s.Kustomize.Patches = nil
	s.Sync = nil
	key, _ := json.Marshal([]any{in.namespace, s}) // It was read from a tree.
	for _, p := range in.patches {
		described, _ := json.Marshal([]any{p.target, p.content})
		key = append(key, described...)
		for pointer, node := range p.content.Walk() {
			if node.Secret {
				key = fmt.Appendf(key, "%q", pointer)
			}
		}
	}
	return string(key)
}
