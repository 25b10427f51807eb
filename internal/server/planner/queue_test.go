package planner

import "testing"

func TestAFreeSlotGoesToTheWorkspaceThatHasHadLeast(t *testing.T) {
	t.Parallel()
	granted := func(w *waiter) bool {
		select {
		case <-w.granted:
			return true
		default:
			return false
		}
	}
	q := newFairQueue(3, 2)
	first, second, third := q.join("busy"), q.join("busy"), q.join("busy")
	other, last := q.join("other"), q.join("last")
	if !granted(first) || !granted(second) || granted(third) || !granted(other) || granted(last) {
		t.Fatal("one workspace may hold two slots of three, and another the third")
	}
	q.leave(first)
	if granted(third) || !granted(last) {
		t.Fatal("the slot did not go to the workspace that had none")
	}
	q.leave(other)
	if !granted(third) {
		t.Fatal("a slot stays free while a plan waits")
	}
}
