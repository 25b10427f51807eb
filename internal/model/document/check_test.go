package document

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestACatalogHasALimitOnItsRecords(t *testing.T) {
	t.Parallel()
	catalog := v1.CatalogDocument{Spec: v1.CatalogSpec{Records: make([]v1.Record, MaxRecords+1)}}
	if got := checkCatalog(&catalog).Error(); !strings.Contains(got, "limit of 1000000") {
		t.Errorf("got %q", got)
	}
}
