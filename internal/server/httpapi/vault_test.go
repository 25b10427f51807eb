package httpapi_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/server/httpapi"
	"github.com/slipway-fleet/slipway/test/lab"
)

// vault is a real provider with one user, kim, who is in the group ops.
type vault struct {
	*testing.T
	*lab.Vault
	user string
}

func (v *vault) call(token, method, path, body string) gjson.Result {
	v.Helper()
	r := must(http.NewRequestWithContext(v.Context(), method, v.URL+"/v1/"+path, strings.NewReader(body)))
	r.Header.Set("X-Vault-Token", token)
	status, reply := do(http.DefaultClient, r)
	if status/100 != 2 {
		v.Fatalf("%s %s: got %d %s", method, path, status, reply)
	}
	return gjson.Parse(reply)
}

func (v *vault) write(path, body string) gjson.Result {
	v.Helper()
	return v.call(v.Token, "POST", path, body)
}

func startVault(t *testing.T) *vault {
	v := &vault{T: t, Vault: must(lab.StartVault(t.Context(), t.TempDir()))}
	t.Cleanup(v.Kill)
	v.write("sys/auth/userpass", `{"type": "userpass"}`)
	v.write("auth/userpass/users/kim", `{"password": "secret"}`)
	login := v.write("auth/userpass/login/kim", `{"password": "secret"}`).Get("auth")
	v.user = login.Get("client_token").Str
	v.write("identity/group", fmt.Sprintf(`{"name": "ops", "member_entity_ids": [%q]}`, login.Get("entity_id").Str))
	for scope, template := range map[string]string{
		"email": `{"email": "kim@example.org"}`, "verified": `{"email_verified": true}`, "groups": `{"groups": {{identity.entity.groups.names}}}`,
	} {
		v.write("identity/oidc/scope/"+scope, fmt.Sprintf(`{"template": %q}`, template))
	}
	v.write("identity/oidc/provider/p", `{"allowed_client_ids": ["*"], "scopes_supported": ["email", "verified", "groups"]}`)
	return v
}

// signIn starts a server, and signs kim in to it. It returns who she then is, or the refusal.
func (v *vault) signIn(client, nameClaim string, scopes ...string) string {
	client = "identity/oidc/client/" + client
	v.write(client, `{"assignments": ["allow_all"]}`)
	registered := v.call(v.Token, "GET", client, "").Get("data")
	s := serve(v.T, httpapi.OIDC{
		Issuer: v.URL + "/v1/identity/oidc/provider/p", ClientID: registered.Get("client_id").Str, ClientSecret: registered.Get("client_secret").Str,
		Scopes: scopes, NameClaim: nameClaim, GroupsClaim: "groups",
	})
	v.write(client, fmt.Sprintf(`{"redirect_uris": [%q]}`, s.URL+"/auth/callback"))
	s.expect(204, "POST", "/v1/members", `{"kind": "user", "subject": "kim@example.org", "role": "approver"}`)
	s.expect(204, "POST", "/v1/members", `{"kind": "group", "subject": "ops", "role": "operator"}`)

	var asked *url.URL
	b := browser("/ui/vault/identity/oidc/provider/p/authorize", &asked)
	if _, reply := do(b, s.request("GET", "/auth/login", "", "")); asked == nil {
		return reply
	}
	// This is the call that Vault's own page makes once the user has signed in.
	granted := v.call(v.user, "GET", "identity/oidc/provider/p/authorize?"+asked.RawQuery, "")
	callback := url.Values{"code": {granted.Get("code").Str}, "state": {granted.Get("state").Str}}
	if status, reply := do(b, s.request("GET", "/auth/callback?"+callback.Encode(), "", "")); status != 200 {
		return reply
	}
	_, me := do(b, s.request("GET", "/v1/me", "", ""))
	return me
}

func TestSigningInWithARealProvider(t *testing.T) {
	t.Parallel()
	v := startVault(t)
	for name, c := range map[string]struct{ nameClaim, scopes, want string }{
		"verified":   {"email", "email verified groups", `"name":"kim@example.org","workspace":"default","roles":["approver","operator"]`},
		"no-groups":  {"email", "email verified", `"roles":["approver"]`},
		"unverified": {"email", "email groups", "--oidc-name-claim"},
		"by-subject": {"sub", "email groups", `"roles":["operator"]`},
	} {
		if got := v.signIn(name, c.nameClaim, strings.Fields(c.scopes)...); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
