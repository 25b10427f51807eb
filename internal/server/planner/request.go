package planner

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// changeKind is one kind of change that a request may have.
type changeKind struct {
	// cause is what plans and histories call it.
	cause string
	in    func(*v1.Change) bool
	// alone is the refusal of a request that has this kind and another. It is empty for the kinds that combine.
	alone string
	// fromSource tells that a source may ask for it.
	fromSource bool
	// resolve adds the kind's clusters to a target, on the plan's snapshot. It is nil if the kind names none by itself.
	resolve func(*resolver, *db.Tx) error
}

// changeKinds lists them all. A plan has the cause of the first that its request has.
func changeKinds() []changeKind {
	return []changeKind{{
		cause: plandb.CauseUndo, in: func(r *v1.Change) bool { return r.Undo != "" },
		alone: "an undo goes with no other change, and follows no policy",
	}, {
		cause: plandb.CauseRestore, in: func(r *v1.Change) bool { return r.Unhold != nil },
		alone: "releasing held clusters goes with no other change, and follows no policy",
	}, {
		cause: plandb.CauseUpgrade, in: func(r *v1.Change) bool { return r.Addon != nil && r.Addon.Version != 0 },
		alone: aloneAddon, resolve: (*resolver).resolvePromotion,
	}, {
		cause: "removal", in: func(r *v1.Change) bool { return r.Addon != nil && r.Addon.Remove },
		alone: aloneAddon, resolve: (*resolver).resolveRemoval,
	}, {
		cause: "settings", in: func(r *v1.Change) bool { return r.Addon != nil && len(r.Addon.Settings) > 0 },
		alone: aloneAddon, resolve: (*resolver).resolveSettings,
	}, {
		cause: plandb.CauseUpgrade, in: func(r *v1.Change) bool { return r.Upgrade != nil },
		resolve: (*resolver).resolveUpgrade,
	}, {
		cause: "refresh of profile", in: func(r *v1.Change) bool { return r.Refresh != nil },
		resolve: (*resolver).resolveRefresh,
	}, {
		cause: "update of Flux", in: func(r *v1.Change) bool { return r.Flux != nil },
		resolve: (*resolver).resolveFluxUpdate,
	}, {
		cause: plandb.CauseRotation, in: func(r *v1.Change) bool { return r.Rotate != nil || r.RotateSelected != nil },
		fromSource: true, resolve: (*resolver).resolveRotation,
	}, {
		cause: causeRecords, in: func(r *v1.Change) bool { return r.Records != nil },
		alone: "an edit of records goes with no other change",
	}, {
		cause: plandb.CauseApply, in: func(r *v1.Change) bool { return len(r.Documents)+len(r.Files) > 0 },
		fromSource: true,
	}, {
		cause: plandb.CauseApply, in: func(r *v1.Change) bool { return r.Destroy != nil },
		alone: aloneDestroy, fromSource: true,
	}}
}

const (
	causeRecords = "edit of records"
	aloneAddon   = "a change to an add-on gives one of version, settings and remove, and goes with no other change"
	aloneDestroy = "destroying clusters goes with no other change"
)

func kindsOf(request *v1.Change) []changeKind {
	return slices.DeleteFunc(changeKinds(), func(kind changeKind) bool { return !kind.in(request) })
}

func intentOf(request *v1.Change) v1.Intent {
	intent := v1.Intent{
		Cause: plandb.CauseApply, Message: request.Message, Source: request.Source,
		Undoes: request.Undo, Policy: request.Policy, Emergency: request.Emergency,
	}
	if kinds := kindsOf(request); len(kinds) > 0 {
		intent.Cause = kinds[0].cause
	}
	importsRecords := intent.Cause == causeRecords && request.Records.Import != nil
	if importsRecords || request.Import && (intent.Cause == plandb.CauseApply || intent.Cause == causeRecords) {
		intent.Cause = "import"
	}
	return intent
}

// checkRequest refuses a request whose parts do not go together.
func checkRequest(r *v1.Change) error {
	const maxLiveSeconds = 600
	kinds := kindsOf(r)
	if err := checkSource(r, kinds); err != nil {
		return err
	}
	for _, kind := range kinds {
		followsNoPolicy := kind.cause == plandb.CauseUndo || kind.cause == plandb.CauseRestore
		if kind.alone != "" && (len(kinds) > 1 || followsNoPolicy && r.Policy != "") {
			return refusal.Invalid("%s", kind.alone)
		}
	}
	rotation := r.RotateSelected
	switch {
	case !slices.Contains([]v1.Then{"", v1.ThenPropose, v1.ThenCheck, v1.ThenStart}, r.Then):
		return refusal.Invalid("then must be propose, check or start")
	case rotation != nil && (r.Rotate != nil || rotation.Selector == "" || len(rotation.Keys) == 0):
		return refusal.Invalid("rotateSelected needs a selector and keys, and does not go with rotate")
	case r.Addon != nil && (r.Addon.Version < 0 || r.Addon.Version == 0 && (r.Addon.Selector != "" || !r.Addon.Remove && len(r.Addon.Settings) == 0)):
		return refusal.Invalid(aloneAddon)
	case r.Live < 0 || r.Live > maxLiveSeconds:
		return refusal.Invalid("a dry run can be waited for up to a limit of 10 minutes")
	case r.Live > 0 && r.Then == v1.ThenStart:
		return refusal.Invalid("a dry run is for a plan that is not started yet")
	}
	return plans.CheckOptions(r.StartOptions)
}

func checkSource(r *v1.Change, kinds []changeKind) error {
	const maxName = 253
	switch {
	case r.Source == "" && (r.Prune || r.Overwrite):
		return refusal.Invalid("--prune and --overwrite need --source, which tells whose documents they are for")
	case r.Source == "" && len(r.Resources)+len(r.Others)+len(r.Destroy) > 0:
		return refusal.Invalid("resources, others and destroy need a source")
	case r.Destroy != nil && r.Prune:
		return refusal.Invalid(aloneDestroy)
	case len(r.Source) > maxName:
		return refusal.Invalid("a source's name exceeds the limit of %d bytes", maxName)
	case r.Source != "" && slices.ContainsFunc(kinds, func(kind changeKind) bool { return !kind.fromSource }):
		return refusal.Invalid("a source applies its documents only; an upgrade belongs in those")
	}
	return nil
}
