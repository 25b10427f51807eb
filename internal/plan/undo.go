package plan

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Return is one cluster's way back to an earlier release.
type Return struct {
	// Part holds the earlier spec and revision.
	Part
	Current         *render.Spec
	CurrentRevision string
	// Declared is what differs between the two specs.
	Declared []v1.Declaration
	// Built is what its machines are, if it has any.
	Built *blueprint.Blueprint
	// Obstacle tells why the cluster cannot go back, if it cannot.
	Obstacle string
	// Forward tells that it undoes an undo. To a chart that is an upgrade, and any other undo a rollback.
	Forward bool
	// OlderAgent tells that the cluster's agent knows no rollback, and does not look at what goes with an object.
	OlderAgent bool
}

// Undo plans the way back to stored revisions. It grants nothing: what would lose
// data stays as it is.
func Undo(ctx context.Context, returns []Return, load func(digest string) (*revision.Revision, error), ask Forecaster) (*Plan, error) {
	var known updateCache
	return collect(ctx, returns, func(r Return) outcome {
		result := outcome{Part: r.Part, prior: r.Current, declared: r.Declared}
		if r.Obstacle != "" {
			result.problems = v1.Problems{v1.NewProblem(v1.Position{}, "", "%s", r.Obstacle)}.Of(r.Spec.Name)
			return result
		}
		var revisions [2]*revision.Revision
		for i, digest := range []string{r.CurrentRevision, r.Revision} {
			if revisions[i], result.err = load(digest); result.err != nil {
				return result
			}
		}
		event := rollback
		if r.Forward || r.OlderAgent {
			event = upgrade
		}
		result.compare(&known, revisions[0], revisions[1], event)
		if r.OlderAgent {
			result.allowForOlderAgent(revisions[0])
		}
		for i, change := range result.changes {
			if !change.forDriver ||
				r.Spec.Machines.Driver() == v1.DriverAttach { // A driver would remove machines all the same, so that waits for approval.
				result.changes[i].withoutGrant()
			}
		}
		result.spareWhatStayingDataUses(revisions[0])
		result.flux(v1.Position{}, nil)
		result.err = result.machines(ctx, v1.Position{}, r.Built, ask, revisions[0], revisions[1])
		result.grant()
		return result
	})
}

// spareWhatStayingDataUses keeps an undo from deleting what the data that it leaves refers to, such as a database's password.
func (o *outcome) spareWhatStayingDataUses(current *revision.Revision) {
	for _, object := range revision.Objects(current.Groups) {
		stays := slices.ContainsFunc(o.changes, func(c objectDiff) bool { return c.ObjectID == object.ObjectID && c.kept && c.holdsData })
		if !stays || object.Namespace == "" {
			continue
		}
		spec := gjson.GetBytes(object.JSON, "spec").Raw
		for i, change := range o.changes {
			used := change.Namespace == object.Namespace && strings.Contains(spec, ":"+strconv.Quote(change.Name))
			if used && change.Action == v1.ActionDelete && change.Note == "" && change.APIGroup == "" && !change.forDriver {
				o.changes[i].Note, o.changes[i].kept = "not carried out: "+object.ObjectID.String()+" stays, and uses it", true
			}
		}
	}
}

// withoutGrant turns a destructive change into what comes of it without a grant.
func (c *objectDiff) withoutGrant() {
	switch {
	case !c.Destructive || c.unstoppable:
		return
	case c.Action == v1.ActionReplace:
		c.Note = "not carried out: an undo replaces nothing; the agent will ask for that in a plan of its own"
	case c.Action == v1.ActionUpdate:
		return // Fewer machines cannot be withheld, so this waits for approval.
	case c.goesWith != v1.ObjectID{}:
		c.Note = "not carried out: an undo deletes nothing that holds data"
	case c.holdsData || c.irreversible != "":
		c.Note, c.kept = "not carried out: an undo deletes nothing that holds data", !c.forDriver
	default:
		c.Note = ""
	}
	c.Destructive, c.irreversible = false, ""
}
