// Package refusal holds the errors with which services refuse a request. Their messages are for the caller.
// Mistakes in documents are a problem.List instead.
package refusal

import (
	"errors"
	"fmt"
	"strings"
)

// The reasons for a refusal, for errors.Is.
var (
	ErrUnauthenticated = errors.New("unauthenticated")
	ErrForbidden       = errors.New("forbidden")
	ErrNotFound        = errors.New("not found")
	ErrConflict        = errors.New("conflict")
	ErrInvalid         = errors.New("invalid")
	// ErrStale is the conflict of a plan that was made from a state that has since changed.
	ErrStale = fmt.Errorf("stale: %w", ErrConflict)
)

// Error is a message for the caller, with its reason.
type Error struct {
	Reason  error
	Message string
}

func (e Error) Error() string { return e.Message }

// Unwrap returns the reason.
func (e Error) Unwrap() error { return e.Reason }

// New returns a refusal for any reason.
func New(reason error, format string, args ...any) error {
	return Error{reason, fmt.Sprintf(format, args...)}
}

// Forbidden refuses a caller that lacks a right.
func Forbidden(format string, args ...any) error { return New(ErrForbidden, format, args...) }

// NotFound refuses a request for what does not exist.
func NotFound(format string, args ...any) error { return New(ErrNotFound, format, args...) }

// Conflict refuses a request that does not fit what is stored.
func Conflict(format string, args ...any) error { return New(ErrConflict, format, args...) }

// Invalid refuses a request that is wrong in itself.
func Invalid(format string, args ...any) error { return New(ErrInvalid, format, args...) }

// Stale refuses a plan that must be made again.
func Stale(format string, args ...any) error { return New(ErrStale, format, args...) }

// InWords spells a state for a sentence.
func InWords[S ~string](state S) string {
	return strings.ToLower(strings.ReplaceAll(string(state), "ForApproval", " for approval"))
}
