package httpapi

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/oauth2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/console"
)

const (
	sessionCookie, attemptCookie = "slipway-session", "slipway-sign-in"
	attemptLife, handOverLife    = 10 * time.Minute, time.Minute
)

// attempt is a sign-in under way. The browser carries it, sealed, so that any replica can finish it.
type attempt struct {
	State, Nonce, Verifier string
	// Next is the page of the console to return to.
	Next string
	// Port and Challenge are those of a program that waits on the browser's loopback, if one does.
	Port      int
	Challenge string
}

// handOver is a session on its way to such a program. It is of no use without the program's verifier.
type handOver struct {
	Session   v1.AccessToken
	Challenge string
}

// signIns has the routes that begin and end sessions.
type signIns struct{ *server }

func (s signIns) routes(mux *http.ServeMux) {
	provider := &provider{OIDC: s.OIDC, log: s.Log, callback: s.URL.JoinPath("auth/callback").String()}
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /auth/methods": func(w http.ResponseWriter, _ *http.Request) error {
			return answer(w, v1.SignInMethods{OIDC: s.OIDC.Issuer != ""})
		},
		"GET /auth/login":    func(w http.ResponseWriter, r *http.Request) error { return s.beginSignIn(w, r, provider) },
		"GET /auth/callback": func(w http.ResponseWriter, r *http.Request) error { return s.finishSignIn(w, r, provider) },
		"POST /auth/token":   s.handOver,
		"POST /auth/session": s.keepToken,
		"POST /auth/link":    s.redeemLink,
		"POST /auth/logout":  s.signOut,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			if err := handle(w, r); err != nil {
				refused := s.translate(pattern, err)
				w.WriteHeader(refused.Status)
				_ = answer(w, refused) // The caller has gone.
			}
		})
	}
}

// describeSignIn describes those of the routes above that a page's script calls.
func (s signIns) describeSignIn() {
	done := map[string]*huma.Response{"204": {Description: "Done"}}
	for _, op := range []*huma.Operation{
		{Method: "GET", Path: "/auth/methods", OperationID: "get-sign-in-methods", Summary: "Tell if /auth/login?next=PATH leads to a sign-in provider",
			Responses: map[string]*huma.Response{"200": described[v1.SignInMethods](s.server, "OK")}},
		{Method: "POST", Path: "/auth/session", OperationID: "keep-token", Summary: "Move the request's token to a cookie", Responses: done},
		{Method: "POST", Path: "/auth/link", OperationID: "redeem-sign-in-link", Summary: "Use up a sign-in link's code, for a session in a cookie", Responses: done,
			RequestBody: &huma.RequestBody{Required: true, Content: described[v1.LinkCode](s.server, "").Content}},
		{Method: "POST", Path: "/auth/logout", OperationID: "sign-out", Summary: "Drop the cookie, and end its session", Responses: done},
	} {
		op.Responses["default"] = described[v1.Error](s.server, "Refused or failed")
		s.api.OpenAPI().AddOperation(op)
	}
}

func answer(w http.ResponseWriter, body any) error { return json.NewEncoder(w).Encode(body) }

// cookie is out of scripts' reach. Over TLS its prefix also keeps other hosts of the domain from setting it.
func (s *server) cookie(name, value string, life time.Duration) *http.Cookie {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if s.URL.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+name, true
	}
	return cookie
}

// signInFailed says why. It does not count against the address: nothing that these routes take can be guessed.
func signInFailed(format string, args ...any) error {
	return &v1.Error{Status: http.StatusUnauthorized, Detail: fmt.Sprintf(format, args...)}
}

func (s signIns) beginSignIn(w http.ResponseWriter, r *http.Request, p *provider) error {
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Challenge: r.FormValue("challenge"), Next: console.Home}
	if next, err := url.Parse(r.FormValue("next")); err == nil && strings.HasPrefix(next.RequestURI(), console.Home) && !strings.Contains(next.Path, "..") {
		a.Next = next.RequestURI() // It has no host, so it cannot lead elsewhere.
	}
	if text := r.FormValue("port"); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if a.Port = int(port); err != nil || port == 0 || len(a.Challenge) != len(oauth2.S256ChallengeFromVerifier("")) {
			return &v1.Error{Status: http.StatusBadRequest, Detail: "a program's sign-in needs its port on loopback, and an S256 challenge"}
		}
	}
	address, err := p.address(r.Context(), a)
	if err == nil {
		http.SetCookie(w, s.cookie(attemptCookie, s.Access.IssueTicket(attemptCookie, a, attemptLife), attemptLife))
		http.Redirect(w, r, address, http.StatusFound)
	}
	return err
}

func (s signIns) finishSignIn(w http.ResponseWriter, r *http.Request, p *provider) error {
	var a attempt
	cookie, err := r.Cookie(s.cookie(attemptCookie, "", 0).Name)
	begun := err == nil && s.Access.RedeemTicket(attemptCookie, cookie.Value, &a)
	http.SetCookie(w, s.cookie(attemptCookie, "", -time.Second))
	switch {
	case !begun || r.FormValue("state") != a.State:
		return signInFailed("this sign-in was not begun in this browser, or has taken too long; start again")
	case r.FormValue("error") != "":
		return signInFailed("the sign-in provider refuses: %s", problem.Quote(r.FormValue("error")+" "+r.FormValue("error_description")))
	}
	name, groups, err := p.identify(r.Context(), r.FormValue("code"), a)
	if err != nil {
		s.Log.Warn("a sign-in has failed", "address", addressOf(r), "error", err)
		return signInFailed("the sign-in has failed: %v", err)
	}
	session, err := s.Access.SignIn(auth.AsServer(r.Context(), auth.Everywhere), name, groups, addressOf(r))
	if err != nil {
		return err
	}
	if a.Port != 0 {
		code := s.Access.IssueTicket("hand-over", handOver{*session, a.Challenge}, handOverLife)
		http.Redirect(w, r, fmt.Sprintf("http://127.0.0.1:%d/?%s", a.Port, url.Values{"code": {code}}.Encode()), http.StatusFound)
		return nil
	}
	http.SetCookie(w, s.cookie(sessionCookie, session.Token, session.ExpiresAt.Sub(s.DB.Now())))
	http.Redirect(w, r, a.Next, http.StatusFound)
	return nil
}

func (s signIns) handOver(w http.ResponseWriter, r *http.Request) error {
	var given v1.SignInCode
	_ = json.NewDecoder(r.Body).Decode(&given) // What is not JSON is no code either.
	var h handOver
	if !s.Access.RedeemTicket("hand-over", given.Code, &h) || oauth2.S256ChallengeFromVerifier(given.Verifier) != h.Challenge {
		return signInFailed("this code is not for this program, or has expired; start again")
	}
	return answer(w, h.Session)
}

// keepToken moves a token from a request's header to a cookie, for a browser where there is no provider.
func (s signIns) keepToken(w http.ResponseWriter, r *http.Request) error {
	given := s.credentials(r)
	caller, err := s.authenticate(r.Context(), given)
	if err != nil {
		return err
	}
	if err := caller.Require(auth.SignedIn); err != nil {
		return err
	}
	http.SetCookie(w, s.cookie(sessionCookie, given.Token, 0))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s signIns) signOut(w http.ResponseWriter, r *http.Request) error {
	http.SetCookie(w, s.cookie(sessionCookie, "", -time.Second))
	caller, err := s.authenticate(r.Context(), s.credentials(r))
	if err != nil {
		return err
	}
	if err := s.Access.SignOut(auth.WithCaller(r.Context(), caller)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
