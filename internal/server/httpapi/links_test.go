package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// link returns the code of a new sign-in link.
func (s *site) link(c *http.Client, token string) string {
	s.Helper()
	_, reply := do(c, s.request("POST", "/v1/sign-in-links", token, ""))
	code, ok := strings.CutPrefix(gjson.Get(reply, "url").Str, s.URL+"/console/default/#code=")
	if !ok {
		s.Fatalf("got %s", reply)
	}
	return code
}

// follow opens a link as the console does, and returns the status and who the browser then is.
func (s *site) follow(b *http.Client, code string) string {
	status, _ := do(b, s.request("POST", "/auth/link", "", fmt.Sprintf(`{"code": %q}`, code)))
	_, me := do(b, s.request("GET", "/v1/me", "", ""))
	return fmt.Sprint(status, " ", gjson.Get(me, "[name,roles,planOnly]").Raw)
}

func TestASignInLinkIsGoodForOneUse(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	code := s.link(s.Client(), "admin")
	if status, _ := s.send("GET", "/v1/me", code, ""); status != 401 {
		t.Errorf("as a token it got %d", status)
	}
	var browsers sync.WaitGroup
	var signedIn atomic.Int32
	for range 8 {
		browsers.Go(func() {
			if s.follow(browser("", nil), code) != "401 []" {
				signedIn.Add(1)
			}
		})
	}
	browsers.Wait()
	if signedIn.Load() != 1 {
		t.Errorf("%d browsers have signed in", signedIn.Load())
	}
	if got := s.follow(browser("", nil), "admin"); got != "401 []" {
		t.Errorf("a token as a code got %s", got)
	}
}

func TestALinksSessionIsItsMakersAndEndsWithIt(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	token := s.expect(200, "POST", "/v1/tokens", `{"name": "t", "roles": ["author"], "planOnly": true}`).TextOf("token")
	expect := func(b *http.Client, code, want string) {
		t.Helper()
		if got := s.follow(b, code); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const maker, nobody = `204 ["t",["author"],true]`, "401 []"
	b, another := browser("", nil), s.link(s.Client(), "admin")
	expect(b, s.link(s.Client(), token), maker)
	expect(b, another, maker)                 // It replaces no session,
	expect(browser("", nil), another, nobody) // but is used up.
	if listed := s.expect(200, "GET", "/v1/tokens", "").Get("items").Items; len(listed) != 1 {
		t.Errorf("%d tokens are listed", len(listed))
	}

	unused := s.link(b, "")
	do(b, s.request("POST", "/auth/logout", "", ""))
	expect(b, unused, nobody)

	expect(b, s.link(s.Client(), token), maker)
	unused = s.link(s.Client(), token)
	s.expect(204, "DELETE", "/v1/tokens/t", "")
	expect(b, unused, nobody)
}
