package httpapi_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/oauth2"

	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// withProvider returns a server whose sign-in provider is mockoidc, which signs in whoever is queued.
func withProvider(t *testing.T) (*site, *mockoidc.MockOIDC) {
	provider := must(mockoidc.NewServer(nil))
	if err := provider.Start(must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")), nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	return serve(t, httpapi.OIDC{
		Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: provider.ClientSecret,
		Scopes: []string{"email", "groups"}, NameClaim: "email", GroupsClaim: "groups",
	}), provider
}

// browser keeps cookies, and follows redirects up to one with a path, which it notes.
func browser(stopAt string, stopped **url.URL) *http.Client {
	return &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == stopAt {
			*stopped = r.URL
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func ada() *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "1", Email: "Ada@example.org", EmailVerified: true, Groups: []string{"ops"}}
}

func TestABrowserSignsInAndOut(t *testing.T) {
	s, provider := withProvider(t)
	s.expect(204, "POST", "/v1/members", `{"kind": "group", "subject": "ops", "role": "operator"}`)
	provider.QueueUser(ada())
	var asked *url.URL
	b := browser(mockoidc.AuthorizationEndpoint, &asked)
	do(b, s.request("GET", "/auth/login", "", ""))
	do(b, must(http.NewRequestWithContext(t.Context(), "GET", asked.String(), nil)))
	_, me := do(b, s.request("GET", "/v1/me", "", ""))
	if want := `{"name":"ada@example.org","workspace":"default","roles":["operator"],"rights":["change","plan","read","steer"]}`; strings.TrimSpace(me) != want || asked.Query().Get("code_challenge_method") != "S256" {
		t.Fatalf("got %s after %s", me, asked)
	}

	session := b.Jar.Cookies(must(url.Parse(s.URL)))[0].Value
	status := func(method, path string, headers ...string) int {
		status, _ := do(b, s.request(method, path, "", "{}", headers...))
		return status
	}
	got := fmt.Sprint(status("POST", "/v1/plans", "Sec-Fetch-Site", "same-origin"), status("POST", "/v1/plans", "Sec-Fetch-Site", "same-site"),
		status("POST", "/v1/plans", "Origin", "http://elsewhere.example.org"), status("POST", "/auth/logout"), status("GET", "/v1/me"))
	if copied, _ := s.send("GET", "/v1/me", session, ""); got != "200 403 403 204 401" || copied != 401 {
		t.Errorf("got %s, and %d for a copy of the cookie", got, copied)
	}
}

func TestASignInThatCannotBeTrustedIsRefused(t *testing.T) {
	s, provider := withProvider(t)
	var callback *url.URL
	attacker := browser("/auth/callback", &callback)
	do(attacker, s.request("GET", "/auth/login", "", ""))
	victim := browser(mockoidc.AuthorizationEndpoint, new(*url.URL))
	for _, first := range []string{"/healthz", "/auth/login"} { // With no sign-in of its own under way, and with one.
		do(victim, s.request("GET", first, "", ""))
		if status, reply := do(victim, s.request("GET", callback.RequestURI(), "", "")); status != 401 || !strings.Contains(reply, "not begun in this browser") {
			t.Errorf("got %d %s", status, reply)
		}
	}

	provider.QueueUser(&mockoidc.MockUser{Subject: "2"})
	if status, reply := do(browser("", nil), s.request("GET", "/auth/login", "", "")); status != 401 || !strings.Contains(reply, `no claim \"email\"`) {
		t.Errorf("got %d %s", status, reply)
	}
}

func TestOnlyTheProgramThatAskedGetsItsSession(t *testing.T) {
	s, provider := withProvider(t)
	provider.QueueUser(ada())
	var loopback *url.URL
	verifier := oauth2.GenerateVerifier()
	do(browser("/", &loopback), s.request("GET", "/auth/login?port=1&challenge="+oauth2.S256ChallengeFromVerifier(verifier), "", ""))
	redeem := func(want int, verifier string) string {
		return s.expect(want, "POST", "/auth/token", fmt.Sprintf(`{"code": %q, "verifier": %q}`, loopback.Query().Get("code"), verifier)).TextOf("token")
	}
	redeem(401, oauth2.GenerateVerifier())
	if status, reply := s.send("GET", "/v1/clusters", redeem(200, verifier), ""); loopback.Host != "127.0.0.1:1" || status != 403 || !strings.Contains(reply, "ada@example.org may not read") {
		t.Errorf("got %d %s by way of %s", status, reply, loopback.Host)
	}
}

func TestGuessingIsSlowedAndLocksNobodyElseOut(t *testing.T) {
	s := serve(t, httpapi.OIDC{})
	token := s.expect(200, "POST", "/v1/tokens", `{"name": "t", "roles": ["viewer"]}`).TextOf("token")
	for i := range 20 {
		if status, _ := s.send("POST", "/auth/session", fmt.Sprint("guess", i), ""); status != 401 {
			t.Fatalf("got %d", status)
		}
	}
	s.expect(429, "GET", "/v1/me", "") // Even a right guess.
	b := browser("", nil)
	do(b, s.request("POST", "/auth/session", token, ""))
	if status, reply := do(b, s.request("GET", "/v1/me", "", "")); status != 200 {
		t.Errorf("got %d %s", status, reply)
	}
}

func TestASignInReturnsOnlyToTheConsole(t *testing.T) {
	s, provider := withProvider(t)
	for next, want := range map[string]string{
		"/console/default/plans?a=b": "/console/default/plans?a=b", "https://elsewhere.example.org/console/x": "/console/x",
		"//elsewhere.example.org": "/console/", `/console/../\elsewhere.example.org`: "/console/", "": "/console/",
	} {
		provider.QueueUser(ada())
		var reached *url.URL
		do(browser(strings.Split(want, "?")[0], &reached), s.request("GET", "/auth/login?next="+url.QueryEscape(next), "", ""))
		if reached == nil || reached.String() != s.URL+want {
			t.Errorf("%q has led to %s", next, reached)
		}
	}
}
