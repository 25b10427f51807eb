package v1_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestTheSchemaListsEveryStoredKind(t *testing.T) {
	t.Parallel()
	var want []string
	for _, kind := range v1.StoredKinds() {
		want = append(want, string(kind))
	}
	slices.Sort(want)
	for _, owner := range []reflect.Type{reflect.TypeFor[v1.DocumentRef](), reflect.TypeFor[v1.ManagedSearch]()} {
		field, _ := owner.FieldByName("Kind")
		got := strings.Split(field.Tag.Get("enum"), ",")
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("the enum of %s has %v, want %v", owner, got, want)
		}
	}
}

func TestAPlanListsEveryKindOfStoredDocument(t *testing.T) {
	t.Parallel()
	for _, info := range v1.Kinds() {
		if _, stored := info.New().(v1.StoredDocument); !stored {
			continue
		}
		var summary v1.PlanSummary
		ref := v1.DocumentRef{Kind: info.Kind, Name: "a"}
		summary.AddSaved(ref)
		if got := summary.Saved(); !slices.Equal(got, []v1.DocumentRef{ref}) {
			t.Errorf("got %v, want %v", got, ref)
		}
	}
}
