package services_test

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
	archived := must(s.Library.Catalog(s.ctx, "machines")).Status.Archived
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
	s.ok(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}))
	s.apply(catalog("new"))
	archived := must(s.Library.ArchivedCatalogs(s.ctx))
	if len(archived) != 1 {
		t.Fatalf("the archived catalogs are %v", archived)
	}
	s.refused(s.Library.RestoreCatalog(s.ctx, "machines"), "restore "+archived[0])

	s.ok(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}))
	s.ok(s.Library.RestoreCatalog(s.ctx, archived[0]))
	s.ok(s.Library.RestoreCatalog(s.ctx, "machines"))
	s.expectRecords("[{m1 new []}] []")
	s.apply(template(1, "{key: h, catalog: "+archived[0]+", autoselect: true}", "", "{{ .h.ip }}"), cluster("one", ""))
	s.expectReleased("one", "old")
}
