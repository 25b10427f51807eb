package form_test

import (
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func TestFieldsMoveThroughAChainBothWays(t *testing.T) {
	t.Parallel()
	const newest = `{key: a, type: string}, {key: b, type: string}, {key: tier, enum: [Small, Large]}, {key: old, type: string}, {key: pw, type: string}`
	first, _ := compile(t, `{key: a, type: string}, {key: b, type: string}, {key: size, enum: [S, Big, Huge]}, {key: old, type: string},
		{key: pw, type: string, format: password}`)
	third, _ := compile(t, newest)
	steps := form.Steps{}.With([]v1.MigrationStep{
		{From: 1, Drop: []string{"old"}, Rename: map[string]string{"a": "b", "b": "a", "size": "tier"}},
		{From: 2, Map: map[string]map[string]string{"tier": {"S": "Small", "Big": "Large", "Huge": "Large"}}},
	})
	if got, want := fmt.Sprint(third.Moves(first, steps)), "[{a b map[]} {b a map[]} {size tier map[Big:Large Huge:Large S:Small]}]"; got != want {
		t.Errorf("up: got %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(first.Moves(third, steps.Reverse())), "[{a b map[]} {b a map[]} {old old map[]} {pw pw map[]} {tier size map[Small:S]}]"; got != want {
		t.Errorf("down: got %s, want %s", got, want)
	}
	stored := form.Answers{"tier": {Value: tree.Text("Small"), Origin: v1.OriginUser}}
	if got := first.Migrate(stored, steps.Reverse())["size"].Value.Text; got != "S" {
		t.Errorf("down: got the stored size %s, want S", got)
	}
}
