package engine

import (
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// storage is the memory of one filled document. It serves one shape, so a second document need only fill its slots again.
type storage struct {
	nodes []v1.Node
	// pointers has the items of the nodes, and then the document's holes.
	pointers []*v1.Node
	pool     *sync.Pool
	filled   bool
	// owner is the render that has filled it, until that recycles it. next is what it has recycled before.
	owner *Render
	next  *storage
}

// slot is a node that varies, with the indexes in a storage at which its nodes and their items start.
type slot struct {
	*shape
	firstNode, firstItem int
}

// appendSlots finds the slots in the order in which fill uses a storage.
func (s *shape) appendSlots(slots []slot, firstNode, firstItem int) []slot {
	if s.varies() {
		return append(slots, slot{s, firstNode, firstItem})
	}
	firstNode++
	firstItem += len(s.node.Items)
	for _, item := range s.open {
		slots = item.appendSlots(slots, firstNode, firstItem)
		firstNode += item.nodes
		firstItem += item.items
	}
	return slots
}

// fillStorage returns the root of a document, and the nodes in its slots.
func (f *filler) fillStorage(s *shape, memory *storage) (root *v1.Node, holes []*v1.Node) {
	root, holes = &memory.nodes[0], memory.pointers[s.items:]
	if memory.filled {
		root.Secret = false
		for _, slot := range s.slots {
			f.nodes, f.items = memory.nodes[slot.firstNode:], memory.pointers[slot.firstItem:]
			f.fill(slot.shape)
		}
		return root, holes
	}
	f.nodes, f.items = memory.nodes, memory.pointers
	f.fill(s)
	for i, slot := range s.slots {
		holes[i] = &memory.nodes[slot.firstNode]
	}
	memory.filled = true
	return root, holes
}

// storage returns memory for a document of a shape: that of a recycled one, if there is any.
func (r *Render) storage(s *shape) *storage {
	memory, ok := s.spares.Get().(*storage)
	if !ok {
		memory = &storage{nodes: make([]v1.Node, s.nodes), pointers: make([]*v1.Node, s.items+len(s.slots)), pool: s.spares}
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
