// Package gitsync has the server follow Git repositories: it plans each new commit and each pull request, and tells the forge.
//
// Every replica polls every source, and compares what it finds with the stored state, which takes no write.
// Only a replica that sees work takes the source's lease, and then looks again.
package gitsync

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/semaphore"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/planner"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/forge"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// maxCheckouts is how many commits one server has on its disk and in its memory at once.
const maxCheckouts = 4

// Config has what a Service works with.
type Config struct {
	DB      *db.DB
	Planner *planner.Service
	Masker  masking.Masker
	// URL is where people and forges reach the server.
	URL *url.URL
	// FromVault looks up a source's own password, in the context's workspace.
	FromVault func(ctx context.Context, reference string) (string, error)
	Log       *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	Config
	checkouts *semaphore.Weighted
	watchers  *watchers
	charts    chartCache
}

// New returns a Service. It must be called before the database is shared.
func New(config Config) *Service {
	s := &Service{Config: config, checkouts: semaphore.NewWeighted(maxCheckouts), watchers: newWatchers()}
	config.DB.Subscribe(s.watchers.notify)
	return s
}

// request tells what a sync is to do beyond what a poll would.
type request struct {
	// replan plans the newest commit and all pull requests again, although nothing is new.
	replan, overwrite bool
	// listPulls asks the forge although no ref has moved, and readComments looks for maintainers' commands too.
	listPulls, readComments bool
	// pull is one for whose commit a user has asked for a plan.
	pull int
	head string
}

// Poll looks for new commits and pull requests of a source of the context's workspace, and does what is due.
func (s *Service) Poll(ctx context.Context, name string) error {
	if err := auth.Require(ctx, auth.Change); err != nil {
		return err
	}
	_, err := s.poll(asServer(ctx), name, request{})
	return err
}

// Sync plans a source's newest commit now, also if it has before, and returns the source afterwards.
func (s *Service) Sync(ctx context.Context, name string, options v1.SyncOptions) (*v1.GitSource, error) {
	err := s.DB.Write(ctx, auth.Change, func(tx *db.Tx) error {
		if _, err := librarydb.RequireSource(tx, name); err != nil {
			return err
		}
		if !options.Overwrite {
			return audit.Record(tx, "sync", string(v1.KindSource), name)
		}
		if err := library.RequireRolesOf(tx, name); err != nil {
			return err
		}
		return audit.Record(tx, "sync", string(v1.KindSource), name, audit.Changed("overwrite", nil, true))
	})
	if err != nil {
		return nil, err
	}
	if err := s.syncNow(ctx, name, request{replan: true, overwrite: options.Overwrite, listPulls: true, readComments: true}); err != nil {
		return nil, err
	}
	return s.Get(ctx, name)
}

// PlanPull plans a pull request at the commit that the caller has read, also one from a fork. That plan counts as the reviewed one.
func (s *Service) PlanPull(ctx context.Context, name string, number int, approval v1.PullRequestApproval) (*v1.PullRequest, error) {
	if err := auth.Require(ctx, auth.Publish); err != nil {
		return nil, err
	}
	pull, err := s.Pull(ctx, name, number)
	if err != nil {
		return nil, err
	}
	if !namesCommit(approval.Head, pull.Head) {
		return nil, refusal.Conflict("pull request %d is at commit %s; read that one, and name it by at least %d digits", number, pull.Head, minCommitDigits)
	}
	err = s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error { return auditAsk(tx, name, number, pull.Head, tx.Caller.Name) })
	if err != nil {
		return nil, err
	}
	if err := s.syncNow(ctx, name, request{listPulls: true, pull: number, head: pull.Head}); err != nil {
		return nil, err
	}
	planned, err := s.Pull(ctx, name, number)
	if err == nil && (planned.State == v1.PullNotPlanned || planned.Outdated) {
		return nil, refusal.Conflict("pull request %d is not planned yet; slipway describe source %s tells what holds it up", number, name)
	}
	return planned, err
}

// syncNow leaves what a sync has not finished, or must try again, to the source's watcher.
func (s *Service) syncNow(ctx context.Context, name string, asked request) error {
	defer s.watchers.wake(sourcedb.Placed{Workspace: auth.CallerOf(ctx).Workspace, Name: name}, request{})
	_, err := s.sync(asServer(ctx), name, asked)
	return err
}

// Webhook wakes a source at once, if a forge has signed the body with its secret. It takes no token, and believes nothing in the body.
// A source that does not exist is refused like a wrong signature.
func (s *Service) Webhook(ctx context.Context, source sourcedb.Placed, header http.Header, body []byte) error {
	refused := refusal.New(refusal.ErrUnauthenticated, "no source here has the webhookSecret that this was signed with")
	ctx = auth.AsServer(ctx, source.Workspace)
	doc, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.GitSourceDocument, error) { return librarydb.RequireSource(tx, source.Name) })
	if errors.Is(err, refusal.ErrNotFound) {
		return refused
	}
	if err != nil {
		return err
	}
	spec, err := s.resolve(ctx, v1.GitSourceSpec{WebhookSecret: doc.Spec.WebhookSecret})
	if err != nil || !forge.VerifyWebhook(header, body, textOf(spec.WebhookSecret)) {
		return refused
	}
	s.watchers.wake(source, request{listPulls: true, readComments: strings.Contains(string(body), planCommandName)})
	return nil
}

func asServer(ctx context.Context) context.Context {
	return auth.AsServer(ctx, auth.CallerOf(ctx).Workspace)
}
