package fleet_test

import (
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestANewRecordLeavesAnArchivedOneOfItsNameRestorable(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("old"))
	must(s.edit(v1.RecordEdits{Archive: []string{"m1"}}))
	s.apply(catalog("new"))
	archived := must(s.Catalog(t.Context(), "machines")).Status.Archived
	if len(archived) != 1 {
		t.Fatalf("the archived records are %v", archived)
	}
	s.refused(second(s.edit(v1.RecordEdits{Restore: []string{"m1"}})), "restore "+archived[0])
	must(s.edit(v1.RecordEdits{Restore: archived}))
	s.expectRecords(fmt.Sprintf("[{m1 new []} {%s old []}] []", archived[0]))
}

func TestANewCatalogLeavesAnArchivedOneOfItsNameRestorable(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("old"))
	s.ok(s.DeleteCatalog(t.Context(), "machines"))
	s.apply(catalog("new"))
	archived := must(s.ArchivedCatalogs(t.Context()))
	if len(archived) != 1 {
		t.Fatalf("the archived catalogs are %v", archived)
	}
	s.refused(s.RestoreCatalog(t.Context(), "machines"), "restore "+archived[0])

	s.ok(s.DeleteCatalog(t.Context(), "machines"))
	s.ok(s.RestoreCatalog(t.Context(), archived[0]))
	s.ok(s.RestoreCatalog(t.Context(), "machines"))
	s.expectRecords("[{m1 new []}] []")
	s.apply(template(1, "{key: h, catalog: "+archived[0]+", autoselect: true}", "", "{{ .h.ip }}"), cluster("one", ""))
	s.expectReleased("one", "old")
}
