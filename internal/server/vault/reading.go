package vault

import (
	"context"
	"errors"

	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/vault/kv"
)

// reading is one look at Vault, by a plan or a poll. It reads each path once, so the keys of a secret
// belong together, and waits for an outage only once. It is not safe for concurrent use.
type reading struct {
	client  *kv.Client
	answers map[string]answer
	outage  error
}

type answer struct {
	secret kv.Secret
	err    error
}

func (s *Service) newReading() *reading {
	return &reading{client: s.Client, answers: map[string]answer{}}
}

// value is only for a reference whose path has been found to be allowed.
func (r *reading) value(ctx context.Context, ref vaultref.Reference) (string, error) {
	found, known := r.answers[ref.Path]
	if !known && r.outage != nil {
		return "", r.outage
	}
	if !known {
		found.secret, found.err = r.client.Read(ctx, ref.Path)
		r.answers[ref.Path] = found
	}
	if errors.Is(found.err, kv.ErrUnavailable) {
		r.outage = found.err
	}
	if found.err != nil {
		return "", found.err
	}
	return found.secret.Value(ref.Key)
}
