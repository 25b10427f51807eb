package plan

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Return is one unit's way back to an earlier release.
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
	// Moves are those of the cluster.
	Moves revision.Moves
}

// Undo plans the way back to stored revisions, as one plan. It grants nothing: what would lose data stays as it is.
func Undo(ctx context.Context, returns []Return, load func(digest string) (*revision.Revision, error), ask Forecaster) (*Plan, error) {
	var known updateCache
	p, err := collect(ctx, returns, func(r Return) []outcome {
		result := outcome{Part: r.Part, prior: r.Current, declared: r.Declared}
		if r.Obstacle != "" {
			result.problems = r.Spec.Attribute(v1.Problems{v1.NewProblem(v1.Position{}, "", "%s", r.Obstacle)})
		} else {
			result.err = result.planReturn(ctx, r, &known, load, ask)
		}
		return []outcome{result}
	})
	if err != nil {
		return nil, err
	}
	p.ApprovalReason = "" // An add-on that goes loses no data here.
	return p, nil
}

func (o *outcome) planReturn(ctx context.Context, r Return, known *updateCache, load func(string) (*revision.Revision, error), ask Forecaster) error {
	current, err := load(r.CurrentRevision)
	if err != nil {
		return err
	}
	earlier, err := load(r.Revision)
	if err != nil {
		return err
	}

	event := rollback
	if r.Forward || r.OlderAgent {
		event = upgrade
	}
	before, after := o.withoutMoved(r.Moves, current, earlier)
	o.changes = known.diff(before, after, event)
	if o.problems = refuseMadeUpSecrets(r, o.changes); o.problems != nil {
		return nil
	}
	o.changed = len(o.changes) > 0 || !current.Equal(earlier) || !o.prior.Same(o.Spec)
	if r.OlderAgent {
		o.allowForOlderAgent(current)
	}
	for i, change := range o.changes {
		// A driver would remove machines all the same, so that waits for approval.
		if !change.forDriver || r.Spec.Machines.Driver() == v1.DriverAttach {
			o.changes[i].withoutGrant()
		}
	}
	o.spareWhatStayingDataUses(current)
	o.withholdDeleteHooks(before, after, "an undo runs none; to run them, remove the chart with a plan instead")
	o.flux(v1.Position{}, nil)
	err = o.machines(ctx, v1.Position{}, r.Built, ask, current, earlier)
	o.grant()
	return err
}

// refuseMadeUpSecrets blocks the return to a release that has drawn passwords only because it could not look up those in use.
func refuseMadeUpSecrets(r Return, changes []objectDiff) v1.Problems {
	const message = "its earlier release had not found %s, and would replace what that holds with values that were never in use; apply the earlier files instead"
	for _, change := range changes {
		changesData := slices.ContainsFunc(change.Fields, func(field v1.FieldChange) bool { return !isMetadata(field) })
		if change.Action != v1.ActionDelete && changesData && r.Current.TakesOverSince(r.Spec, change.ObjectID) {
			return r.Spec.Attribute(v1.Problems{v1.NewProblem(v1.Position{}, "", message, change.ObjectID)})
		}
	}
	return nil
}

// withoutMoved returns two revisions without the objects that only change their owner between them.
func (o *outcome) withoutMoved(moves revision.Moves, current, earlier *revision.Revision) (before, after *revision.Revision) {
	has, had, addon := current.Owned(), earlier.Owned(), o.Spec.AddonName()
	o.Claimed = has.Claimed(had)
	moved := sets.New[v1.ObjectID]()
	for _, move := range moves {
		ids := slices.DeleteFunc(slices.Clone(move.Objects), func(id v1.ObjectID) bool { return has.Has(id) == had.Has(id) })
		if len(ids) == 0 || move.From != addon && move.To != addon {
			continue
		}
		moved.Insert(ids...)
		switch {
		case move.From == addon:
			o.noteMove("has given %s to %s; that stays in the cluster", ids, move.To)
		case has.Has(ids[0]):
			o.noteMove("gives %s back to %s, as that last had it", ids, move.From)
		default:
			o.noteMove("takes over %s from %s again", ids, move.From)
		}
	}
	if moved.Len() == 0 {
		return current, earlier
	}

	before, after = new(*current), new(*earlier)
	stays := func(id v1.ObjectID) bool { return !moved.Has(id) }
	before.Groups, after.Groups = revision.Select(current.Groups, stays), revision.Select(earlier.Groups, stays)
	return before, after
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
