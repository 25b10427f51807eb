// Package planner makes plans. Each kind of change is first resolved to a target: the documents, and the clusters to render
// again. One planner renders that against a snapshot, outside any transaction, and package plans stores the result.
// Only an undo and the release of held clusters render nothing: they return to revisions that are stored.
package planner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/agents"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
)

// maxAttempts bounds how often a plan that loses a race is made again.
const maxAttempts = 20

// Config has what a Service works with.
type Config struct {
	DB       *db.DB
	Plans    *plans.Service
	Rollouts *rollouts.Service
	Agents   *agents.Service
	Outlines *librarydb.Outlines
	// URL is where agents reach the server, and CABundle returns the PEM, in base64, that verifies it now.
	URL      *url.URL
	CABundle func() string
	Drivers  map[string]provision.Driver
	// Installation returns the installation's settings for profiles, for one request.
	Installation  func(context.Context) profile.Installation
	HasManagement bool
	// NewVaultReader returns what gives one request the values of references to Vault.
	NewVaultReader func(context.Context) func(reference string) (string, error)
	// Program names this build of Slipway. What another has rendered is not reused.
	Program string
}

// Service is safe for concurrent use.
type Service struct {
	Config
	// urgent is for emergencies and undos, ordinary for all other plans, and previews for forms.
	ordinary, urgent, previews lane
	kustomizer                 *kustomizer.Runner
}

// New returns a Service.
func New(config Config) *Service {
	s := &Service{Config: config, ordinary: newLane(3), urgent: newLane(2), previews: newLane(3), kustomizer: kustomizer.New()}
	s.previews.memory = s.ordinary.memory
	return s
}

// Plan works out what a change does, then stores or starts the plan as asked.
// Bad documents are refused as v1.Problems, with nothing stored.
func (s *Service) Plan(ctx context.Context, request v1.Change) (*v1.Plan, error) {
	return s.plan(ctx, request, nil)
}

// plan takes nil unless the request comes from Git.
func (s *Service) plan(ctx context.Context, request v1.Change, git *gitRequest) (*v1.Plan, error) {
	ctx, err := access.ForPlan(ctx, s.DB, request.Undo)
	if err != nil {
		return nil, err
	}
	caller, right := auth.CallerOf(ctx), auth.Plan
	if request.Undo != "" && !caller.PlanOnly {
		right = auth.ControlRollouts
	}
	if err := caller.Require(right); err != nil {
		return nil, err
	}
	if err := checkRequest(&request); err != nil {
		return nil, err
	}
	if err := s.Plans.Expire(ctx); err != nil {
		return nil, err
	}
	result, err := s.attempt(ctx, &request, git)
	if errors.Is(err, refusal.ErrStale) {
		return s.retry(ctx, &request, git)
	}
	return result, err
}

// retry makes a plan again that lost a race before anybody saw it. Losers queue, so that they do not race each other too.
func (s *Service) retry(ctx context.Context, request *v1.Change, git *gitRequest) (result *v1.Plan, err error) {
	caller := auth.CallerOf(ctx)
	leave, err := s.laneFor(caller, request).replanning.acquire(ctx, caller.Workspace)
	if err != nil {
		return nil, err
	}
	defer leave()
	for range maxAttempts {
		result, err = s.attempt(ctx, request, git)
		if !errors.Is(err, refusal.ErrStale) {
			break
		}
	}
	return result, err
}

func (s *Service) attempt(ctx context.Context, request *v1.Change, git *gitRequest) (*v1.Plan, error) {
	limited, slot, err := s.laneFor(auth.CallerOf(ctx), request).enter(ctx, maxPlanTime)
	if err != nil {
		return nil, err
	}
	defer slot.end()
	if err := s.Plans.Settle(ctx); err != nil {
		return nil, err
	}
	g, err := s.draft(limited, request, git, slot)
	if err != nil {
		return nil, cmp.Or(overtime(limited), err)
	}
	defer g.close()
	results, err := g.submit(ctx, request)
	if err != nil {
		return nil, err
	}
	slot.release()

	if err := g.endOvertakenHolds(ctx, request); err != nil {
		return nil, err
	}

	first := results[0]
	first.Continues = g.continued.planIDs()
	if request.Live > 0 {
		if first.Live, err = g.dryRun(ctx, time.Duration(request.Live)*time.Second); err != nil {
			return nil, err
		}
	}
	first.Warnings = g.warnings()
	mask := g.base.mask()
	for _, result := range results {
		mask.Plan(result)
		if result.Review == nil { // It was not stored.
			plan.AddReview(result)
		}
	}
	for _, result := range results[1:] {
		first.AddAddonPlan(result)
	}
	return first, nil
}

// Replan plans the request of a plan again, against what is stored now and with the caller's rights.
// The new plan is only proposed, and the old one stays as it is.
func (s *Service) Replan(ctx context.Context, id string) (*v1.Plan, error) {
	request, err := s.Plans.Request(ctx, id)
	if err != nil {
		return nil, err
	}
	request.Then, request.Live, request.Expect = v1.ThenPropose, 0, nil // The new plan shows what it takes back.
	if request.Commit.SHA == "" {
		return s.Plan(ctx, request.Change)
	}
	return s.plan(ctx, request.Change, &gitRequest{CommitOptions: CommitOptions{Commit: request.Commit}, hold: request.Hold})
}

// RollBack undoes a rollout as its policy says. If that is refused, the rollout stays halted, and says why.
func (s *Service) RollBack(ctx context.Context, id string) error {
	options := v1.StartOptions{SkipBlocked: true, Replace: true, Message: "onFailure: rollback"}
	asPolicy := auth.WithCaller(ctx, auth.System(plans.RollbackAuthor, auth.CallerOf(ctx).Workspace))
	_, err := s.Plan(asPolicy, v1.Change{Undo: id, Then: v1.ThenStart, StartOptions: options})
	_, blocked := errors.AsType[v1.Problems](err)
	if !blocked && !errors.Is(err, refusal.ErrConflict) {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return s.Rollouts.GiveUpRollback(ctx, id, cause)
}

// environment returns what the server gives every render.
func (s *Service) environment(ctx context.Context) render.Environment {
	return render.Environment{
		Key:      s.DB.Key(),
		Set:      map[string]string{"dc_domain": s.URL.Host, "dc_caBundle": s.CABundle()},
		Drivers:  append([]string{v1.DriverAttach}, slices.Sorted(maps.Keys(s.Drivers))...),
		Profiles: s.Installation(ctx),
		Flux:     flux.NewLibrary(importedFlux{ctx, s.DB}),

		Kustomize: s.kustomizer.Builder(ctx),
	}
}

// generate makes a generated value. A certificate's life starts by the server's clock.
func (s *Service) generate(request render.Request) (map[string]string, error) {
	request.Now = s.DB.Now()
	return generate.Value(request)
}
