package engine

import "sync/atomic"

// Limits on all renders of a plan, in parts of what one render may use.
const (
	// BudgetRenders is how many renders may go to their limits.
	BudgetRenders = 25
	// BudgetShare tells what each cluster adds to that: one part in so many of a render.
	BudgetShare = 4
)

// Budget holds many renders to one limit. It is safe for concurrent use.
type Budget struct{ overdrawn atomic.Int64 }

// Charge counts a render that has ended, by the limit that it came nearest to.
func (b *Budget) Charge(r *Render) {
	used := max(float64(r.steps)/MaxSteps, float64(r.made)/MaxMade, float64(r.work)/MaxWork) * MaxWork
	b.overdrawn.Add(int64(min(used, MaxWork)) - MaxWork/BudgetShare)
}

// Exceeded reports whether the renders so far have used more than their budget.
func (b *Budget) Exceeded() bool { return b.overdrawn.Load() > BudgetRenders*MaxWork }
