package document

import (
	"reflect"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestEveryRegisteredKindHasAPlaceInASet(t *testing.T) {
	t.Parallel()
	for _, info := range v1.Kinds() {
		doc := info.New()
		*doc.Head() = info.Kind.Header("a", nil)
		if _, ok := rules[info.Kind]; !ok {
			t.Errorf("%s has no rules", info.DocumentKind)
			continue
		}
		set := newSet([]v1.Document{doc})
		if reflect.ValueOf(*set).IsZero() {
			t.Errorf("the set drops a %s", info.DocumentKind)
		}
		if _, stored := doc.(v1.StoredDocument); stored != (len(set.StoredDocuments()) == 1) {
			t.Errorf("StoredDocuments is wrong about a %s", info.DocumentKind)
		}
	}
}
