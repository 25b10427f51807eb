package httpapi_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnAddonIsReadAndPromotedByItsOwner(t *testing.T) {
	s := withCluster(t)
	s.expect(200, "POST", "/v1/plans", applying(
		"kind: Template, metadata: {name: dns}, spec: {version: 1}", "kind: Template, metadata: {name: dns}, spec: {version: 2}",
		"kind: Addon, metadata: {name: dns}, spec: {template: {name: dns, version: 1}, selector: {}}"))
	owner := s.expect(200, "POST", "/v1/tokens", `{"name": "owner", "roles": ["author"], "addon": "dns", "namespaces": ["dns"]}`).TextOf("token")

	for _, test := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/v1/plans", `{"then": "start", "addon": {"name": "dns", "version": 2}}`, 200, `"addon":"dns"`},
		{"POST", "/v1/plans", `{"then": "start", "addon": {"name": "dns", "remove": true}}`, 403, "the whole workspace"},
		{"POST", "/v1/plans", `{"addon": {"name": "dns"}}`, 400, "one of version, settings and remove"},
		{"GET", "/v1/addons", "", 200, `"versions":[{"version":2,"clusters":1,`},
		{"GET", "/v1/addons/dns", "", 200, `"clusters":[{"cluster":"a","version":2,`},
		{"GET", "/v1/addons/log", "", 404, "log"},
		{"GET", "/v1/documents/addon/dns", "", 200, "kind: Addon"},
		{"GET", "/v1/clusters/a", "", 200, `"addons":[{"name":"dns","version":2,`},
		{"GET", "/v1/clusters/a%2Fdns/history", "", 200, `"total":2`},
		{"GET", "/v1/clusters/a%2Fdns/history/2", "", 200, `"after":{"name":"dns","version":2}`},
		{"GET", "/v1/me", "", 200, `"addons":{"dns":["change","plan","publish","read","steer"]}`},
	} {
		if status, reply := s.send(test.method, test.path, owner, test.body); status != test.status || !strings.Contains(reply, test.want) {
			t.Errorf("%s %s %s: got %d %s", test.method, test.path, test.body, status, reply)
		}
	}

	// What is done to a whole cluster cannot be done to one of its add-ons.
	for _, op := range s.routes() {
		path, isOfCluster := strings.CutPrefix(op.path, "/v1/clusters/{name}")
		if isOfCluster && op.method != http.MethodGet {
			path = "/v1/clusters/a%2Fdns" + parameter.ReplaceAllString(path, "1") + "?how=forget"
			if status, reply := s.send(op.method, path, "admin", "{}"); status/100 != 4 {
				t.Errorf("%s %s: got %d %s", op.method, path, status, reply)
			}
		}
	}
}
