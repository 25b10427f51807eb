// Package fleet holds the server's use cases. Each is one transaction, which
// names the right that it takes. All changes take one path: draft, start,
// approve, begin, then a step for each batch that is released.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Config describes the installation.
type Config struct {
	// URL is where agents reach the server.
	URL *url.URL
	// CABundle returns the PEM, in base64, that verifies the server now. It may be nil, or return "", without TLS.
	CABundle func() string
	// AgentImage is the agent's in a registry, or empty.
	AgentImage string
	// Webhooks are the URLs that are told of events.
	Webhooks []string
	// Drivers work on machines, by their names. CheckEvery is how often those are checked, unless it is zero.
	Drivers    map[string]provision.Driver
	CheckEvery time.Duration
	Profiles   profile.Installation
	// Management is nil if there is no management cluster.
	Management Management
	// Log gets each event too, unless it is nil.
	Log *slog.Logger
	// Now is the clock.
	Now func() time.Time
}

func (c *Config) caBundle() string {
	if c.CABundle == nil {
		return ""
	}
	return c.CABundle()
}

// Management is the cluster that takes profiles' platform manifests.
type Management interface {
	provision.Driver
	// Review says why it would not take a kind, or "".
	Review(ctx context.Context, apiVersion, kind string) string
}

// Fleet is one workspace, and all that one caller can do to it.
type Fleet struct {
	*installation
	by auth.Caller
}

// installation is what all callers share.
type installation struct {
	Config
	store *store.Store
	news  news
	beats beats
	// listening is when agents could first call this server.
	listening time.Time
	// urgent is for emergencies and undos, ordinary for all other plans, and previewing for forms.
	ordinary, urgent lane
	previewing       *fairQueue
	// renderMemory is for the renders of previews and ordinary plans.
	renderMemory, urgentRenderMemory *engine.Memory
	// serving bounds how many agents read at once, so that thousands leave room for one person.
	serving chan struct{}
}

// theServer is the name under which the server acts by itself.
const theServer = "the server"

// New returns the default workspace of the fleet in a store, with the server's own rights.
func New(s *store.Store, config Config) *Fleet {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	all := &installation{
		Config: config, store: s, listening: config.Now(),
		ordinary: newLane(3), urgent: newLane(2), previewing: newFairQueue(3, 2), serving: make(chan struct{}, 2),
		renderMemory: engine.NewMemory(sharedRenderBytes), urgentRenderMemory: engine.NewMemory(sharedRenderBytes),
	}
	s.Hear(all.news.hear)
	return &Fleet{all, auth.System(theServer, auth.DefaultWorkspace)}
}

// As returns the fleet as a caller has it.
func (f *Fleet) As(by auth.Caller) *Fleet { return &Fleet{f.installation, by} }

// in returns a workspace with the server's own rights.
func (f *Fleet) in(workspace string) *Fleet { return f.As(auth.System(theServer, workspace)) }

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

// May refuses a caller that lacks one of some rights, and says who has it.
func (f *Fleet) May(rights ...auth.Right) error {
	for _, right := range rights {
		switch by := f.by; {
		case by.May(right):
		case by.Cluster != "":
			return refuse(ErrForbidden, "an agent's token is good for its agent only")
		case right == auth.Serve:
			return refuse(ErrForbidden, "this needs an agent's token")
		case by.MayPlan(right):
			return refuse(ErrForbidden, "%s may not %s: this token can only plan", by.Name, right)
		case right == auth.Govern:
			return refuse(ErrForbidden, "%s may not %s; that takes a global admin", by.Name, right)
		default:
			return refuse(ErrForbidden, "%s may not %s in workspace %s; that takes the role %s", by.Name, right, by.Workspace, strings.Join(right.Givers(), " or "))
		}
	}
	return nil
}

func (f *Fleet) scope() store.Scope { return store.Scope{Workspace: f.by.Workspace, Now: f.Now()} }

func (f *Fleet) read(ctx context.Context, right auth.Right, run func(*store.Tx) error) error {
	if err := f.May(right); err != nil {
		return err
	}
	return f.store.Read(ctx, f.scope(), run)
}

// query is read for a function with a result.
func query[T any](ctx context.Context, f *Fleet, right auth.Right, run func(*store.Tx) (T, error)) (result T, err error) {
	err = f.read(ctx, right, func(tx *store.Tx) (err error) {
		result, err = run(tx)
		return err
	})
	return result, err
}

func (f *Fleet) write(ctx context.Context, right auth.Right, run func(*change) error) error {
	return f.commit(right, run, func(scope store.Scope, run func(*store.Tx) error) error { return f.store.Write(ctx, scope, run) })
}

// writeSmall is write for agents. It may call run more than once.
func (f *Fleet) writeSmall(run func(*change) error) error {
	return f.commit(auth.Serve, run, f.store.WriteSmall)
}

func (f *Fleet) commit(right auth.Right, run func(*change) error, transact func(store.Scope, func(*store.Tx) error) error) error {
	if err := f.May(right); err != nil {
		return err
	}
	var c *change
	err := transact(f.scope(), func(tx *store.Tx) error {
		tx.Now = f.Now() // It may have waited for its turn.
		c = &change{Tx: tx, fleet: f, by: f.by, key: f.store.Key()}
		return run(c)
	})
	if err != nil {
		return err
	}
	for _, event := range c.events {
		f.Log.Info(string(event.Type), "workspace", event.Data.Workspace, "plan", event.Data.Plan, "author", event.Data.Author, "reason", event.Data.Reason)
	}
	return nil
}

// change is a transaction that writes.
type change struct {
	*store.Tx
	fleet  *Fleet
	by     auth.Caller
	key    revision.Key
	events []v1.Event
	// notes tell the caller what happened besides.
	notes []string
}

// Ping fails unless the database answers and takes writes.
func (f *Fleet) Ping(ctx context.Context) error {
	if _, err := query(ctx, f, auth.Read, (*store.Tx).Epoch); err != nil {
		return err
	}
	return f.store.Writable(ctx)
}

// Outage says why the database takes no writes, if an error is of that sort, and otherwise returns "". Anyone may read it.
func Outage(err error) string { return store.Outage(err) }

// turn waits for a place in a queue, and returns the function that gives it up.
func turn(ctx context.Context, queue chan struct{}) (leave func(), err error) {
	select {
	case queue <- struct{}{}:
		return func() { <-queue }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
