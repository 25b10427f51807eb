package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const (
	// planLife is how long a plan can wait to be started and approved.
	planLife = 7 * 24 * time.Hour
	// mostAttempts bounds how often a plan that loses a race is made again.
	mostAttempts = 20
)

// Plan works out what a change does, then stores or starts the plan as asked.
// Bad documents are refused as a problem.List, with nothing stored.
func (f *Fleet) Plan(ctx context.Context, request v1.Change) (*v1.Plan, error) {
	right := auth.Plan
	if request.Undo != "" && !f.by.PlanOnly {
		right = auth.Steer
	}
	if err := f.selectRotated(ctx, &request); err != nil {
		return nil, err
	}
	if err := cmp.Or(f.May(right), checkRequest(request)); err != nil {
		return nil, err
	}
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	result, d, err := f.attempt(ctx, request)
	if errors.Is(err, errStale) {
		return f.retry(ctx, request)
	}
	if err == nil && request.Live > 0 {
		result.Live, err = f.dryRun(ctx, d, time.Duration(request.Live)*time.Second)
		d.base.mask().plan(result)
	}
	return result, err
}

// retry makes a plan again that lost a race before anybody saw it. Losers queue, so that they do not race each other too.
func (f *Fleet) retry(ctx context.Context, request v1.Change) (result *v1.Plan, err error) {
	leave, err := f.laneFor(request).replanning.acquire(ctx, f.by.Workspace)
	if err != nil {
		return nil, err
	}
	defer leave()
	for range mostAttempts {
		if result, _, err = f.attempt(ctx, request); !errors.Is(err, errStale) {
			break
		}
	}
	return result, err
}

// attempt plans outside any transaction, and commits by compare-and-swap.
func (f *Fleet) attempt(ctx context.Context, request v1.Change) (*v1.Plan, *draft, error) {
	limited, slot, err := f.takeSlot(ctx, f.laneFor(request).planning, longestPlan)
	if err != nil {
		return nil, nil, err
	}
	defer slot.end()
	d, err := f.draft(limited, request, slot)
	if err != nil {
		return nil, nil, cmp.Or(overtime(limited), err)
	}
	result := d.shown()
	starts, blocked := request.Then == v1.ThenStart, len(d.Blocked) > 0 && !request.SkipBlocked
	switch {
	case starts && blocked:
		return nil, nil, append(d.Errors(), d.Warnings...)
	case request.Then == v1.ThenCheck || blocked || d.idle():
	default:
		if !starts || d.NeedsApproval() {
			d.content.Request = &request
		}
		result.ID = newPlanID() // Plan has checked the right to store it, and start checks the rest.
		err = f.write(ctx, auth.Read, func(c *change) (err error) {
			if err = cmp.Or(checkExpected(c.Tx, request.Expect), d.save(c.Tx, result)); err == nil && starts {
				err = c.start(result.ID, v1.StartOptions{Replace: request.Replace || replacesUnasked(request)})
			}
			if err == nil {
				result, err = c.view(result.ID)
			}
			return err
		})
	}
	if err != nil {
		return nil, nil, err
	}
	result.Warnings = d.Warnings
	d.base.mask().plan(result)
	if result.Review == nil { // It was not stored.
		plan.AddReview(result)
	}
	return result, d, nil
}

// replacesUnasked reports whether a request has the last word already: a source that is told to overwrite, or the operator, which owns its documents.
func replacesUnasked(request v1.Change) bool { return request.Overwrite || request.Resources != nil }

// rule refuses a request that breaks it.
type rule struct {
	broken  bool
	message string
}

func firstBroken(rules []rule) error {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.broken }); i >= 0 {
		return refuse(ErrInvalid, "%s", rules[i].message)
	}
	return nil
}

func checkRequest(r v1.Change) error {
	const longestLive = 600
	others := len(r.Documents)+len(r.Files) > 0 || r.Rotate != nil || r.Upgrade != nil || r.Refresh != nil || r.Flux != nil
	return cmp.Or(checkSource(r, others), firstBroken([]rule{
		{!slices.Contains([]v1.Then{"", v1.ThenPropose, v1.ThenCheck, v1.ThenStart}, r.Then), "then must be propose, check or start"},
		{r.Undo != "" && (others || r.Records != nil || r.Policy != ""), "an undo goes with no other change, and follows no policy"},
		{r.Unhold != nil && (others || r.Records != nil || r.Undo != "" || r.Policy != ""), "releasing held clusters goes with no other change, and follows no policy"},
		{r.Records != nil && others, "an edit of records goes with no other change"},
		{r.Live < 0 || r.Live > longestLive, "a dry run can be waited for up to a limit of 10 minutes"},
		{r.Live > 0 && r.Then == v1.ThenStart, "a dry run is for a plan that is not started yet"},
	}), checkStart(r.StartOptions))
}

func checkSource(r v1.Change, others bool) error {
	const longestSource = 253
	return firstBroken([]rule{
		{r.Source == "" && (r.Prune || r.Overwrite), "--prune and --overwrite need --source, which tells whose documents they are for"},
		{r.Source == "" && len(r.Resources)+len(r.Others)+len(r.Destroy) > 0, "resources, others and destroy need a source"},
		{r.Destroy != nil && (others || r.Prune), "destroying clusters goes with no other change"},
		{len(r.Source) > longestSource, "a source's name passes the limit of 253 bytes"},
		{r.Source != "" && (r.Unhold != nil || r.Upgrade != nil || r.Refresh != nil || r.Flux != nil || r.Records != nil || r.Undo != ""), "a source applies its documents only; an upgrade belongs in those"},
	})
}

func checkStart(options v1.StartOptions) error {
	const longestMessage = 4096
	switch {
	case options.Emergency && options.Policy != "":
		return refuse(ErrInvalid, "an emergency follows no policy; give --emergency or --policy, not both")
	case len(options.Message) > longestMessage:
		return refuse(ErrInvalid, "the message passes the limit of %d bytes", longestMessage)
	}
	return nil
}

func newPlanID() string {
	id := make([]byte, plan.IDLength/2)
	rand.Read(id)
	return hex.EncodeToString(id)
}
