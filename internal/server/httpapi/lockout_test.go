package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

func TestOnlyGuessesCountAgainstAnAddress(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	revoked := s.expect(200, "POST", "/v1/tokens", `{"name": "t", "roles": ["viewer"]}`).TextOf("token")
	s.expect(204, "DELETE", "/v1/tokens/t", "")
	for _, token := range []string{"the former admin token", "the admin token"} {
		if err := s.setAdminToken(token); err != nil {
			t.Fatal(err)
		}
	}
	for name, attempt := range map[string]struct{ method, path, token string }{
		"a revoked token":                 {"GET", "/v1/me", revoked},
		"a replaced admin token":          {"GET", "/v1/me", "the former admin token"},
		"a session that has been pruned":  {"GET", "/v1/me", seal.NewToken("session")},
		"a sign-in that has taken a week": {"GET", "/auth/callback", ""},
	} {
		for range 25 {
			if status, reply := s.send(attempt.method, attempt.path, attempt.token, ""); status != 401 {
				t.Fatalf("%s: got %d %s", name, status, reply)
			}
		}
		if status, reply := s.send("GET", "/v1/me", "the admin token", ""); status != 200 {
			t.Fatalf("after %s, the admin got %d %s", name, status, reply)
		}
	}
	for i := range 20 {
		s.send("GET", "/v1/me", fmt.Sprint("guess", i), "")
		s.send("GET", "/v1/me", revoked, "")
	}
	s.expect(429, "GET", "/v1/me", "")
}

func TestTheLastAdminCannotLockEveryoneOut(t *testing.T) {
	t.Parallel()
	s, provider := withProvider(t)
	refused := func(status int, reply string) {
		t.Helper()
		if status != 409 || !strings.Contains(reply, "last global admin") {
			t.Fatalf("got %d %s", status, reply)
		}
	}
	const revoke, binding = "/v1/tokens/admin?global=true", `{"kind": "group", "subject": "ops", "role": "admin"}`
	s.expect(200, "POST", "/v1/tokens?global=true", `{"name": "plans", "roles": ["admin"], "planOnly": true}`)
	s.expect(200, "POST", "/v1/tokens", `{"name": "local", "roles": ["admin"]}`)
	s.expect(204, "POST", "/v1/members?global=true", binding) // Nobody has shown yet that they are in this group.
	refused(s.send("DELETE", revoke, "admin", ""))

	provider.QueueUser(ada())
	b := browser("", nil)
	do(b, s.request("GET", "/auth/login", "", ""))
	s.expect(200, "DELETE", revoke, "") // The reply names the two tokens that it has made.
	refused(do(b, s.request("POST", "/v1/members/remove?global=true", "", binding)))
	if status, reply := do(b, s.request("DELETE", "/v1/tokens/ada@example.org?global=true", "", "")); status != 204 {
		t.Errorf("a user who can sign in again got %d %s", status, reply)
	}
}
