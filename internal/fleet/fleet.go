// Package fleet holds the server's use cases. Each is one transaction, and all
// changes take one path: draft, start, approve, begin, then a step for each batch that is released.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Config describes the installation.
type Config struct {
	// URL is where agents reach the server.
	URL *url.URL
	// CABundle is the PEM, in base64, that verifies the server. It is empty without TLS.
	CABundle string
	// Webhooks are the URLs that are told of events.
	Webhooks []string
	// Log gets each event too, unless it is nil.
	Log *slog.Logger
	// Now is the clock.
	Now func() time.Time
}

// Fleet is the server's state and all that can be done to it.
type Fleet struct {
	Config
	store *store.Store
	news  news
	// listening is when agents could first call this server.
	listening time.Time
	// planning bounds how many plans are made at once, and so the cores and
	// memory that templates can take. replanning is the queue of those that lost a race.
	planning, replanning chan struct{}
}

// New returns the fleet in a store.
func New(s *store.Store, config Config) *Fleet {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Fleet{Config: config, store: s, listening: config.Now(), planning: make(chan struct{}, 2), replanning: make(chan struct{}, 1)}
}

// The reasons for which a request is refused. Bad documents are a problem.List.
var (
	ErrUnauthenticated = errors.New("unauthenticated")
	ErrForbidden       = errors.New("forbidden")
	ErrNotFound        = errors.New("not found")
	ErrConflict        = errors.New("conflict")
	ErrInvalid         = errors.New("invalid")
	// errStale is the conflict of a plan that was made from a state that has since changed.
	errStale = fmt.Errorf("stale: %w", ErrConflict)
)

// refusal is a message for the caller, with its reason.
type refusal struct {
	reason  error
	message string
}

func refuse(reason error, format string, args ...any) error {
	return refusal{reason, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.reason }

func (f *Fleet) read(ctx context.Context, run func(*store.Tx) error) error {
	return f.store.Read(ctx, f.Now(), run)
}

// query is read for a function with a result.
func query[T any](ctx context.Context, f *Fleet, run func(*store.Tx) (T, error)) (result T, err error) {
	err = f.read(ctx, func(tx *store.Tx) (err error) {
		result, err = run(tx)
		return err
	})
	return result, err
}

// write runs a transaction, then wakes the agents that it names.
func (f *Fleet) write(ctx context.Context, run func(*change) error) error {
	c := &change{fleet: f, key: f.store.Key}
	err := f.store.Write(ctx, f.Now(), func(tx *store.Tx) error {
		c.Tx = tx
		return run(c)
	})
	if err != nil {
		return err
	}
	f.news.announce(c.wake)
	for _, event := range c.events {
		f.Log.Info(string(event.Type), "plan", event.Data.Plan, "author", event.Data.Author, "reason", event.Data.Reason)
	}
	return nil
}

// change is a transaction that writes.
type change struct {
	*store.Tx
	fleet  *Fleet
	key    revision.Key
	events []wire.Event
	// wake holds the UUIDs of the clusters whose agents have news.
	wake []string
	// notes tell the caller what happened besides.
	notes []string
}

// Ping reports whether the database answers.
func (f *Fleet) Ping(ctx context.Context) error {
	return f.read(ctx, func(tx *store.Tx) error {
		_, err := tx.Epoch()
		return err
	})
}

// turn waits for a place in a queue, and returns the function that gives it up.
func turn(ctx context.Context, queue chan struct{}) (leave func(), err error) {
	select {
	case queue <- struct{}{}:
		return func() { <-queue }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// cluster returns a stored cluster, or an error that tells the user what there is instead.
func cluster(tx *store.Tx, name string) (*store.Cluster, error) {
	c, err := tx.Cluster(name)
	if !errors.Is(err, store.ErrNotFound) {
		return c, err
	}
	open, err := tx.OpenParts()
	if id, waits := open[name]; waits {
		return nil, refuse(ErrNotFound, "cluster %s does not exist until its plan is approved: slipway approve %s", name, id)
	}
	return nil, cmp.Or(err, refuse(ErrNotFound, "no cluster %q; see slipway get clusters", name))
}
