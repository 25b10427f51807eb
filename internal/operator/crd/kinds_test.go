package crd_test

import (
	"slices"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

func TestEveryStoredKindHasACRD(t *testing.T) {
	t.Parallel()
	for _, info := range v1.Kinds() {
		hasCRD := slices.ContainsFunc(crd.Kinds(), func(k crd.Kind) bool { return k.Kind == info.DocumentKind })
		if want := !info.Local && !info.Builtin && !info.NoResource; hasCRD != want {
			t.Errorf("%s: has a CRD is %v, want %v", info.DocumentKind, hasCRD, want)
		}
	}
}
