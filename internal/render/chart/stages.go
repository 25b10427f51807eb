package chart

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Hook names a hook with its events, as in "Pod ping (test)". It leaves out what came from a secret.
func (o Object) Hook() string {
	shown := func(keys ...string) string {
		if node, secret := follow(o.Root, keys); !secret {
			return node.Text
		}
		return "…"
	}
	events := shown("metadata", "annotations", revision.HookEvents)
	return shown("kind") + " " + shown("metadata", "name") + " (" + events + ")"
}

var knownEvents = strings.Fields(`pre-install post-install pre-upgrade post-upgrade pre-delete post-delete
	pre-rollback post-rollback test test-success`)

var standbyEvents = []string{revision.PreDelete, revision.PostDelete, revision.Test, revision.LegacyTest}

// Stages is a chart's objects, by when they are applied.
type Stages struct {
	CRDs, Before, Objects, After []Object
	// Standby are the test and delete hooks. Some may be among those before and after too.
	Standby []Object
	// Skipped are the hooks that never run.
	Skipped []Object
}

// withoutRepeatedCRDs keeps the first of each, as Helm does: subcharts often bring the same one.
func withoutRepeatedCRDs(objects []Object) (distinct []Object) {
	for _, o := range objects {
		if !o.isCRDs || !slices.ContainsFunc(distinct, o.sameObject) {
			distinct = append(distinct, o)
		}
	}
	return distinct
}

// Arrange sorts objects into their stages, each in Helm's order. Without rollbacks, the hooks that are only for those
// are skipped.
func Arrange(objects []Object, rollbacks bool) (out Stages) {
	var hooks []Object
	for _, o := range objects {
		switch {
		case o.isCRDs:
			out.CRDs = append(out.CRDs, o)
		case o.Root.Get("metadata", "annotations", revision.HookEvents) != nil:
			hooks = append(hooks, o)
		default:
			out.Objects = append(out.Objects, o)
		}
	}
	slices.SortStableFunc(out.Objects, byKind)
	slices.SortStableFunc(hooks, func(a, b Object) int {
		return cmp.Or(
			cmp.Compare(weight(a), weight(b)),
			cmp.Compare(a.Root.TextOf("metadata", "name"), b.Root.TextOf("metadata", "name")),
			byKind(a, b),
		)
	})
	for _, o := range hooks {
		events := revision.HookWords(o.Root.TextOf("metadata", "annotations", revision.HookEvents))
		if slices.ContainsFunc(events, func(event string) bool { return !slices.Contains(knownEvents, event) }) {
			events = nil // Helm skips it whole.
		}
		runs := func(when string) bool {
			return slices.Contains(events, when+"-install") || slices.Contains(events, when+"-upgrade") ||
				rollbacks && slices.Contains(events, when+"-rollback")
		}
		if runs("pre") {
			out.Before = append(out.Before, o)
		}
		if runs("post") {
			out.After = append(out.After, o)
		}
		standsBy := slices.ContainsFunc(events, func(event string) bool { return slices.Contains(standbyEvents, event) })
		if standsBy {
			out.Standby = append(out.Standby, o)
		}
		if !runs("pre") && !runs("post") && !standsBy {
			out.Skipped = append(out.Skipped, o)
		}
	}
	return out
}

func (o Object) sameObject(other Object) bool {
	return o.Root.TextOf("metadata", "name") == other.Root.TextOf("metadata", "name") &&
		o.Root.TextOf("kind") == other.Root.TextOf("kind")
}

func weight(o Object) int {
	// Helm takes any other text for 0.
	weight, _ := strconv.Atoi(o.Root.TextOf("metadata", "annotations", "helm.sh/hook-weight"))
	return weight
}

// byKind puts the kinds that Helm does not know last, by name.
func byKind(a, b Object) int {
	first, second := a.Root.TextOf("kind"), b.Root.TextOf("kind")
	rank := func(kind string) uint { return uint(slices.Index(releaseutil.InstallOrder, kind)) }
	return cmp.Or(cmp.Compare(rank(first), rank(second)), cmp.Compare(first, second))
}
