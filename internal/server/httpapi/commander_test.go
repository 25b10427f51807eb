package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

func TestAScriptWrittenForCommander(t *testing.T) {
	s := serve(t, httpapi.OIDC{})
	s.expect(200, "POST", "/v1/plans", applying(
		`kind: Catalog, metadata: {name: ips}, spec: {fields: [{key: ip, type: string, unique: true}], records: [{name: first, values: {ip: a}}]}`,
		`kind: Template, metadata: {name: t}, spec: {version: 1, parameters: [{key: address, catalog: ips}, {key: pw, type: string, format: password},
		  {key: size, select: [{text: Small, value: 1}, {text: Large, value: 2}]}, {key: space, type: string}], groups: [{name: g, body:
		  '{apiVersion: v1, kind: Namespace, metadata: {name: "{{ .space }}", annotations: {all: "{{ .address.ip }} {{ .pw }} {{ .size }}"}}}'}]}`))
	version := s.expect(200, "GET", "/api/v1/cluster_templates?without_archived=true", "").Items[0].TextOf("current_cluster_template_version_id")
	catalog := s.expect(200, "GET", "/api/v1/catalogs", "").Items[0].TextOf("id")
	s.expect(422, "POST", "/api/v1/records", `{"catalog_id": "`+catalog+`", "values": {"ip": "a"}}`)
	record := s.expect(200, "POST", "/api/v1/records", `{"catalog_id": "`+catalog+`", "values": {"ip": "b"}}`).TextOf("id")
	holder := func() string { return s.expect(200, "GET", "/api/v1/records/"+record, "").TextOf("cluster_id") }

	creation := fmt.Sprintf(`{"name": "Кластер «Oslo» 1", "cluster_template_version_id": %q,
	  "values": {"address": {"ip": "b", "x-commander-record-id": %q}, "pw": "hunter2", "size": 2, "space": "one"}}`, version, record)
	cluster := s.expect(200, "POST", "/api/v1/clusters", creation)
	path := "/api/v1/clusters/" + cluster.TextOf("id")
	if got := fmt.Sprint(cluster.TextOf("name"), "|", cluster.TextOf("slug"), "|", cluster.TextOf("status")); got != "Кластер «Oslo» 1|oslo-1|new" || holder() != cluster.TextOf("id") {
		t.Fatalf("got %s", cluster.AppendJSON(nil))
	}
	s.expect(422, "POST", "/api/v1/clusters", creation) // Another client has picked the same record.

	agent := s.expect(200, "POST", "/v1/clusters/oslo-1/tokens", "").TextOf("token")
	converge := func(want string) {
		t.Helper()
		var release v1.Node
		_, text := s.send("GET", "/agent_api/v1/release?site=x", agent, "")
		_ = release.UnmarshalJSON([]byte(text))
		s.send("POST", "/agent_api/v1/report", agent, `{"sync": "Synced", "health": "Healthy", "release": `+text+`}`)
		if cluster = s.expect(200, "GET", path, ""); !strings.Contains(text, want) || cluster.TextOf("status") != "in_sync" {
			t.Fatalf("got %s\nand %s", text, cluster.AppendJSON(nil))
		}
	}
	converge("b hunter2 2")

	// It sends back all that it has read, with one value changed. That deletes a namespace.
	cluster.Get("values", "space").Text = "two"
	update := string(cluster.AppendJSON(nil))
	s.expect(200, "PUT", path, update)
	approval := "/api/v1/cluster_change_requests/" + s.expect(200, "GET", "/api/v1/cluster_change_requests?cluster_id="+cluster.TextOf("id"), "").Items[0].TextOf("id") + "/approve"
	s.expect(200, "POST", approval, "")
	if again := s.expect(409, "POST", approval, "").TextOf("detail"); !strings.HasPrefix(again, "already_") {
		t.Errorf("got %s", again)
	}
	s.expect(409, "PUT", path, update)
	converge(`"b hunter2 2"},"name":"two"`)
	s.expect(200, "PUT", "/api/v1/records/"+record, `{"values": {"ip": "c"}}`)
	converge("c hunter2 2")

	s.expect(422, "DELETE", "/api/v1/records/"+record, "")
	got := fmt.Sprint(s.expect(200, "DELETE", path, "").TextOf("status"), " ", s.expect(200, "GET", path, "").TextOf("status"), " ", holder(),
		len(s.expect(200, "GET", "/api/v1/clusters?without_archived=true", "").Items))
	if got != "delete deleted 0" {
		t.Errorf("got %s", got)
	}
	s.expect(200, "DELETE", "/api/v1/records/"+record, "")
	s.expect(404, "GET", "/api/v1/records/"+record, "")
}
