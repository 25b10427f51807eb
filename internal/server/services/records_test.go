package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) edit(edit v1.RecordEdits) (*v1.Plan, error) {
	edit.Catalog = "machines"
	return s.run(v1.Change{Records: &edit})
}

func (s *server) importCSV(text string) (*v1.Plan, error) {
	return s.edit(v1.RecordEdits{Import: &v1.RecordFile{Name: "m.csv", Content: []byte(text)}})
}

func (s *server) expectRecords(want string) {
	s.t.Helper()
	status := must(s.Library.Catalog(s.ctx, "machines")).Status
	var records []string
	for _, r := range status.Records {
		records = append(records, fmt.Sprintf("{%s %s %v}", r.Name, r.Summary, r.Holders))
	}
	if got := fmt.Sprint(records, status.Archived); got != want {
		s.t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

func TestAnEditToARecordSpreadsInWavesAndIsUndone(t *testing.T) {
	s := newServer(t)
	shared := strings.Replace(catalog("old"), "spec: {", "spec: {use: shared, ", 1)
	s.apply(shared, policy(canaryFirst), template(1, "{key: h, catalog: machines}, {key: v, type: string}", "", "{{ .h.ip }} {{ .v }}"),
		member("dev", "h: m1, v: 1"), member("prod1", "h: m1, v: 1"), member("prod2", "h: m1, v: 1"))
	s.healthy("dev", "prod1", "prod2")
	id := must(s.importCSV("name,ip\nm1,new\n")).ID
	s.broken("dev")
	s.expectReleased("dev", "new 1")

	s.apply(member("prod1", "h: m1, v: 2"))
	s.expectReleased("prod1", "old 2") // No other change carries the edit past its canary.
	if p := must(s.importCSV("name,ip\nm2,other\n")); len(p.Groups) != 0 || len(p.Notes) != 0 {
		t.Errorf("got %+v", p)
	}
	s.stands(id, v1.RolloutStateHalted, "", "Failed Dropped Pending")

	s.refused(second(s.importCSV("name,ip\nm3,old\n")), "still has \"old\" from record m1")

	must(s.undo(id))
	s.expectReleased("dev", "old 1")
	s.expectRecords("[{m1 old [dev prod1 prod2]} {m2 other []}] []")
}

func TestARecordIsHeldUntilItsClusterHasLetGoOfIt(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b"), hosted, cluster("one", "h: m1"))
	s.healthy("one")
	moved := s.apply(cluster("one", "h: m2"))
	s.expectRecords("[{m1 a [one (leaving)]} {m2 b [one]}] []")
	s.refused(second(s.try(cluster("two", ""))), "only 0 free")
	s.refused(second(s.edit(v1.RecordEdits{Archive: []string{"m1"}})), "may be using it")

	s.healthy("one")
	s.apply(cluster("two", ""))
	s.refused(second(s.undo(moved.ID)), "its earlier record m1 of catalog machines has gone to cluster two")
}

func TestACreateThatFailsHoldsNothing(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b"), template(1, "{key: h, catalog: machines, autoselect: true, minItems: 3, maxItems: 3}", "", ""))
	s.refused(second(s.try(cluster("big", ""))), "needs 3 records, but catalog machines has only 2 free")
	s.expectRecords("[{m1 a []} {m2 b []}] []")
}

func TestUniqueHoldsOnImportAndRestore(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b"), hosted, cluster("one", "h: m1"))
	s.refused(second(s.importCSV("name,ip\nm3,c\nm4,b\n")), `m.csv:3: catalog machines: record m4: ip must be unique, but record m2 has "b" too`)
	s.refused(second(s.edit(v1.RecordEdits{Archive: []string{"m1"}})), "record m1 is in use here")
	must(s.edit(v1.RecordEdits{Archive: []string{"m2"}}))
	s.expectRecords("[{m1 a [one]}] [m2]")
	s.refused(second(s.try(cluster("two", "h: m2"))), `no record "m2"`)

	must(s.importCSV("name,ip\nm4,b\n"))
	s.refused(second(s.edit(v1.RecordEdits{Restore: []string{"m2"}})), "ip must be unique, but record m4")
	must(s.edit(v1.RecordEdits{Archive: []string{"m4"}, Restore: []string{"m2"}}))
	s.expectRecords("[{m1 a [one]} {m2 b []}] [m4]")
}

func TestAnArchivedCatalogComesBackWhole(t *testing.T) {
	s := newServer(t)
	s.apply(strings.Replace(catalog("hunter2"), "unique: true", "format: password", 1))
	must(s.edit(v1.RecordEdits{Archive: []string{"m1"}}))
	s.refused(s.Library.RestoreCatalog(s.ctx, "machines"), "not archived")
	s.ok(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}))
	s.refused(second(s.try(hosted)), `no catalog "machines"`)
	s.ok(s.Library.RestoreCatalog(s.ctx, "machines"))
	must(s.edit(v1.RecordEdits{Restore: []string{"m1"}}))
	s.apply(hosted, cluster("one", ""))
	s.expectReleased("one", "hunter2")
}

func TestACatalogWithoutRecordsLeavesThemAlone(t *testing.T) {
	s := newServer(t)
	bare := strings.Replace(catalog(), ", records: []", "", 1)
	must(s.fromGit(bare))
	must(s.importCSV("ip\na\n"))
	must(s.fromGit(strings.Replace(bare, "spec: {", "spec: {title: Machines, ", 1)))
	s.expectRecords("[{a a []}] []")
	s.refused(second(s.fromGit(catalog("b"))), "would overwrite an edit from elsewhere, to record a")
}

func TestALeavingRecordOutlastsItsRolloutAndAReservation(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b", "c"), hosted, policy(allAtOnce), cluster("one", "h: m1"), cluster("slow", "h: m3"))
	s.healthy("one", "slow")
	s.refused(second(s.try(strings.Replace(catalog("a", "b", "c"), "name: m1,", "name: m0,", 1), cluster("one", "h: m2"))), "move the cluster off it first")
	s.apply(cluster("one", "h: m2"), member("slow", "h: m3"))
	s.healthy("one")
	const leaving = "[{m1 a [one (leaving)]} {m2 b [one]} {m3 c [slow]}] []"
	s.expectRecords(leaving) // An undo may still want it.
	back := s.expect(v1.PlanWaiting, manual(cluster("one", "h: m1")))
	s.healthy("slow")
	s.expectRecords(leaving)
	must(s.Plans.Discard(s.ctx, back.ID, ""))
	s.expectRecords("[{m1 a []} {m2 b [one]} {m3 c [slow]}] []")
}

func TestAPartIsCheckedAgainWhenItsWaveComes(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b", "c", "d"), policy(canaryFirst), hosted, member("dev", "h: m1"), member("prod", "h: m2"))
	s.healthy("dev", "prod")
	id := must(s.try(member("dev", "h: m3"), member("prod", "h: m4"))).ID
	must(s.importCSV("name,ip\nm4,edited\n"))
	s.healthy("dev")
	s.stands(id, v1.RolloutStateCompleted, "cluster prod skipped", "Passed Skipped")
	s.expectRecords("[{m1 a []} {m2 b [prod]} {m3 c [dev]} {m4 edited []}] []")
}

func TestACatalogOrPolicyThatHasChangedMakesAPlanStale(t *testing.T) {
	for kind, versions := range map[string][3]string{
		"catalog": {catalog("a"), catalog("b"), catalog("c")},
		"policy":  {policy(""), policy("maxFailed: 1"), policy("maxFailed: 2")},
	} {
		s := anotherServer(t)
		s.apply(versions[0])
		id := s.propose(versions[1])
		if edits := s.apply(versions[2]).Edits; len(edits) != 1 || len(edits[0].Fields) != 1 {
			t.Errorf("got %+v", edits)
		}
		s.refused(second(s.Plans.Start(s.ctx, id, v1.StartOptions{})), "is stale: "+kind)
	}
}

func TestAnUndoLeavesARecordThatWasEditedSince(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b"), hosted, cluster("one", "h: m1"))
	id := s.apply(catalog("A", "B")).ID
	s.apply(catalog("A", "later"))
	must(s.undo(id))
	s.expectRecords("[{m1 a [one]} {m2 later []}] []")
}

func TestApplyingACatalogAgainFinishesAChangeOfItsFields(t *testing.T) {
	withFields := func(fields string) string {
		return head + "kind: Catalog, metadata: {name: machines}, spec: {fields: [" + fields + "]}}"
	}
	const plain = "{key: ip, type: string}, {key: pin, type: string}"
	secret := withFields(strings.Replace(plain, "pin,", "pin, format: password,", 1))
	s := newServer(t)
	s.apply(withFields(plain), policy(canaryFirst), template(1, "{key: h, catalog: machines}", "", "{{ .h.ip }}"))
	must(s.importCSV("name,ip,pin\nm1,a,r1\nm2,b,r2\n"))
	s.apply(member("dev", "h: m1"), member("prod", "h: m2"))
	s.healthy("dev", "prod")
	first := must(s.try(secret)).ID
	s.expectReleasedTo(first, "dev")
	must(s.Rollouts.Abort(s.ctx, first, v1.AbortOptions{}))
	s.healthy("dev")
	again := must(s.try(secret)).ID
	s.pass(time.Minute)
	s.expectReleasedTo(again, "prod")
}

func TestAnEditOfARecordWaitsForTheCanaryThatAnotherRecordOfItsCatalogHasBroken(t *testing.T) {
	s := newServer(t)
	named := strings.Replace(template(1, "{key: h, catalog: machines}", "", "{{ .h.ip }}"), "name: w}", "name: w-{{ .h.ip }}}", 1)
	s.apply(catalog("a", "b"), policy(canaryFirst), named, member("dev", "h: m1"), member("prod", "h: m2"))
	s.healthy("dev", "prod")
	must(s.changeRecord("m1", "c"))
	s.broken("dev")
	p := must(s.changeRecord("m2", "d"))
	if len(p.Released) != 0 || len(p.Watched) != 1 {
		t.Errorf("the plan has released %v, and watches %v", p.Released, p.Watched)
	}
}

func TestAnEditOfSomeRecordsLeavesTheOthersInTheirPlaces(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("a", "b", "c", "d"))
	record := func(name, ip string) []v1.Record {
		return []v1.Record{{Name: name, Values: must(v1.NewNode(map[string]string{"ip": ip}))}}
	}
	must(s.edit(v1.RecordEdits{Archive: []string{"m3"}, Add: record("m3", "x"), Change: record("m4", "y")}))
	s.expectRecords("[{m1 a []} {m2 b []} {m3 x []} {m4 y []}] []")
}
