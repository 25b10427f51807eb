// Package problem describes mistakes in what a user wrote: where each is, what
// it is and what to do about it. Checks collect problems rather than stop at
// the first, so that one run reports them all.
package problem
