package kv

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/hashicorp/vault/api"
)

// ErrUnavailable is in the errors that hold for every path: an outage, a sealed store or a failed login.
var ErrUnavailable = errors.New("cannot use Vault")

var (
	errDenied   = errors.New("permission denied by Vault; check the server's token and its policy, and that the engine exists")
	errNotFound = errors.New("there is no secret at this path")
)

// explain turns an error of the library, which may be nil, into one that has nothing of an answer's body.
// Its text stays the same for as long as its cause does, so that storing it again is no change.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*api.ResponseError](err); ok {
		return explainStatus(refused)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: it has not answered in time", ErrUnavailable)
	}
	if _, inTransit := errors.AsType[*url.Error](err); !inTransit {
		return errors.New("the answer is not one of Vault's")
	}
	for errors.Unwrap(err) != nil { // The outer ones have the path, and a local port.
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func explainStatus(refused *api.ResponseError) error {
	switch status := refused.StatusCode; {
	case status == http.StatusForbidden:
		return errDenied
	case slices.Contains(refused.Errors, "Vault is sealed"):
		return fmt.Errorf("%w: it is sealed", ErrUnavailable)
	case status > http.StatusInternalServerError:
		return fmt.Errorf("%w: it answers %d %s", ErrUnavailable, status, http.StatusText(status))
	default:
		return fmt.Errorf("the answer of Vault is %d %s", status, http.StatusText(status))
	}
}
