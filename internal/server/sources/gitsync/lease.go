package gitsync

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

const (
	// leaseDuration is how long a source waits for a server that has died.
	leaseDuration = 30 * time.Second
	leasePoll     = 100 * time.Millisecond
)

var errLeaseLost = refusal.Conflict("the source was deleted, or another replica has taken it over")

// lease is the right to sync one source.
type lease struct {
	db             *db.DB
	source, holder string
}

// withLease waits for a source's lease, and runs a function with a context that ends if the lease is lost.
func (s *Service) withLease(ctx context.Context, name string, run func(context.Context, lease) error) error {
	l := lease{db: s.DB, source: name, holder: rand.Text()}
	if err := wait.PollUntilContextCancel(ctx, leasePoll, true, l.take); err != nil {
		return err
	}
	held, cancel := context.WithCancelCause(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		cancel(l.keep(held))
	}()
	err := run(held, l)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = context.Cause(held)
	}
	cancel(nil)
	<-renewed

	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), leaseDuration)
	defer stop()
	released := s.DB.Write(ctx, auth.Read, func(tx *db.Tx) error { return sourcedb.ReleaseLease(tx, name, l.holder) })
	return errors.Join(err, released)
}

// take writes nothing while another holds the lease.
func (l lease) take(ctx context.Context) (bool, error) {
	leased, err := db.Query(ctx, l.db, auth.Read, func(tx *db.Tx) (bool, error) { return sourcedb.Leased(tx, l.source) })
	if leased || err != nil {
		return false, err
	}
	return db.Update(ctx, l.db, auth.Read, func(tx *db.Tx) (bool, error) {
		if _, err := librarydb.RequireSource(tx, l.source); err != nil {
			return false, err
		}
		return sourcedb.TakeLease(tx, l.source, l.holder, leaseDuration)
	})
}

// keep renews the lease until the context ends or a renewal fails, so work stops before another replica can begin.
func (l lease) keep(ctx context.Context) error {
	const period = leaseDuration / 6
	return wait.PollUntilContextCancel(ctx, period, false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, leaseDuration-2*period)
		defer cancel()
		return false, l.write(ctx, func(*db.Tx) error { return nil })
	})
}

// write runs a transaction only if the lease is still held.
func (l lease) write(ctx context.Context, run func(*db.Tx) error) error {
	return l.db.Write(ctx, auth.Read, func(tx *db.Tx) error {
		held, err := sourcedb.RenewLease(tx, l.source, l.holder, leaseDuration)
		if err != nil {
			return err
		}
		if !held {
			return errLeaseLost
		}
		return run(tx)
	})
}
