package engine

import (
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// storage is the memory of one filled document. Filling overwrites all of it.
type storage struct {
	nodes []v1.Node
	// pointers has the items of the nodes, and then the document's holes.
	pointers []*v1.Node
	pool     *sync.Pool
	// owner is the render that has filled it, until that recycles it. next is what it has recycled before.
	owner *Render
	next  *storage
}

// storage returns memory for a document of a shape: that of a recycled one, if there is any.
func (r *Render) storage(s *shape) *storage {
	memory, ok := s.spares.Get().(*storage)
	if !ok {
		memory = &storage{nodes: make([]v1.Node, s.nodes), pointers: make([]*v1.Node, s.items+s.holes), pool: s.spares}
	}
	memory.owner = r
	return memory
}

// Recycle lets other renders overwrite the nodes of one of the render's documents after Close. The caller must keep
// none of them beyond that, though it may keep their text. Nodes are nearly half of what a render allocates.
func (r *Render) Recycle(d Document) {
	if d.storage == nil || d.storage.owner != r {
		return
	}
	d.storage.owner = nil
	d.storage.next, r.recycled = r.recycled, d.storage
}

func (r *Render) releaseRecycled() {
	for r.recycled != nil {
		spare := r.recycled
		r.recycled, spare.next = spare.next, nil
		spare.pool.Put(spare)
	}
}
