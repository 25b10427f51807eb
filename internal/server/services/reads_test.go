package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
)

// damage makes some sealed values unreadable, so that whatever reads them fails.
func (s *server) damage(table, column, condition string) {
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, dbtest.Exec(`UPDATE `+table+` SET `+column+` = ? WHERE `+condition, []byte("damage"))))
}

func (s *server) changeRecord(name, ip string) (*v1.Plan, error) {
	record := v1.Record{Name: name, Values: must(v1.NewNode(map[string]string{"ip": ip}))}
	return s.run(v1.Change{Records: &v1.RecordEdits{Catalog: "machines", Change: []v1.Record{record}}})
}

func TestAChangeReadsOnlyTheRecordsVersionsAndClustersThatItUses(t *testing.T) {
	s := newServer(t)
	v2 := strings.Replace(claiming, "version: 1", "version: 2", 1)
	s.apply(claiming, v2, catalog("ip1", "ip2", "ip3"), cluster("a", "v: a"), cluster("b", "v: b"))
	s.damage("records", "sealed_answers", "name <> 'm1'")
	s.damage("template_bodies", "sealed_document", "version = 2")
	s.damage("releases", "sealed_spec", "unit_id = (SELECT id FROM clusters WHERE name = 'b')")
	s.apply(cluster("a", "v: edited"))
	edit := must(s.changeRecord("m1", "ip4"))
	must(s.undo(edit.ID))
	if release := s.status("a").Release; release != 4 {
		t.Errorf("the cluster is at release %d", release)
	}
}

func TestAPlanFailsIfItCannotReadWhatItUses(t *testing.T) {
	for table, column := range map[string]string{"records": "sealed_answers", "template_bodies": "sealed_document"} {
		t.Run(table, func(t *testing.T) {
			s := newServer(t)
			s.apply(claiming, catalog("ip1"), cluster("a", "v: a"))
			s.damage(table, column, "TRUE")
			s.refused(second(s.try(cluster("a", "v: edited"))), "decrypt")
		})
	}
}

func TestAnEditOfOneRecordMeetsTheUniqueValuesOfAllOthers(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("ip1", "ip2", "ip3"))
	s.refused(second(s.changeRecord("m3", "ip1")), "record m1 has")
	must(s.changeRecord("m1", "ip4"))
	must(s.changeRecord("m3", "ip1"))
	s.refused(second(s.changeRecord("m2", "ip4")), "record m1 has")
	var got []string
	for _, record := range must(s.Library.Catalog(s.ctx, "machines")).Spec.Records {
		got = append(got, record.Name+"="+record.Values.TextOf("ip"))
	}
	if fmt.Sprint(got) != "[m1=ip4 m2=ip2 m3=ip1]" {
		t.Errorf("got %v", got)
	}
}

func TestAutoselectGoesInCatalogOrderHoweverManyRecordsAreTaken(t *testing.T) {
	const taken = 1100 // More than a plan looks up one by one.
	s := newServer(t)
	s.DB.ChunkSize = 500
	var ips, docs []string
	for i := range taken + 2 {
		ips = append(ips, fmt.Sprint("ip", i))
		docs = append(docs, cluster(fmt.Sprintf("c%04d", i), ""))
	}
	s.apply(hosted, catalog(ips...))
	s.apply(docs[:taken]...)
	s.apply(docs...)
	s.expectReleased("c1101", "ip1101")
	s.refused(second(s.try(cluster("late", ""))), "has only 0 free")
}
