package profile_test

import (
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

func TestItemsOfAPasswordListAreKept(t *testing.T) {
	t.Parallel()
	spec := func(items ...any) v1.ProfileSpec {
		return v1.ProfileSpec{Values: tree.From(map[string]any{"keys": items}, v1.Position{})}
	}
	doc := &v1.ProfileDocument{Spec: spec(map[string]any{"keep": true, "index": 1}, "c")}
	profile.Unmask(doc, spec("a", "b"), false)
	if got, want := string(doc.Spec.Values.AppendJSON(nil)), `{"keys":["b","c"]}`; got != want || doc.Problems != nil {
		t.Errorf("got %s and %v, want %s", got, doc.Problems, want)
	}
}
