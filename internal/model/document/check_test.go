package document

import (
	"strings"
	"testing"
)

func TestACatalogHasALimitOnItsRecords(t *testing.T) {
	t.Parallel()
	catalog := Catalog{Spec: CatalogSpec{Records: make([]Record, MaxRecords+1)}}
	if got := catalog.check().Error(); !strings.Contains(got, "limit of 1000000") {
		t.Errorf("got %q", got)
	}
}
