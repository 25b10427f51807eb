package engine

import "sync/atomic"

// Limits on all renders of a plan together, in units of what one render may use.
const (
	// BudgetRenders is how many renders may use their whole limits.
	BudgetRenders = 25
	// BudgetShare is what each cluster adds to the budget: 1/BudgetShare of a render.
	BudgetShare = 4
)

// Budget limits the total work of many renders. It is safe for concurrent use.
type Budget struct{ overdrawn atomic.Int64 }

// Charge counts a finished render, by the limit that it came closest to.
func (b *Budget) Charge(r *Render) {
	used := max(float64(r.steps)/MaxSteps, float64(r.made)/MaxMade, float64(r.work)/MaxWork) * MaxWork
	b.overdrawn.Add(int64(min(used, MaxWork)) - MaxWork/BudgetShare)
}

// Exceeded reports whether the renders so far have used more than their budget.
func (b *Budget) Exceeded() bool { return b.overdrawn.Load() > BudgetRenders*MaxWork }
