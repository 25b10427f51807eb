package httpapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const agentPrefix, createPlan = "/agent_api/", "POST /v1/plans"

func addressOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // A listener's addresses have a port.
	return host
}

func (s *server) credentials(r *http.Request) access.Credentials {
	given := access.Credentials{
		Token:     strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
		Workspace: r.Header.Get(v1.WorkspaceHeader), Address: addressOf(r),
	}
	if strings.HasPrefix(r.URL.Path, commanderPrefix) {
		given.Token = r.Header.Get(commanderHeader)
	} else if cookie, err := r.Cookie(s.cookie(sessionCookie, "", 0).Name); err == nil && given.Token == "" {
		given.Token = cookie.Value
	}
	return given
}

// admit lets in those who have the kind of token that a route is for. Which rights it requires is for its service to say.
func (s *server) admit(pattern string) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		request, _ := humago.Unwrap(ctx)
		caller, err := s.authenticate(ctx.Context(), s.credentials(request))
		if err == nil {
			err = caller.Require(rightToEnter(pattern, caller))
		}
		if err != nil {
			refused := s.translate("authenticate", err)
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(s.api, ctx, refused.Status, refused.Detail) // The caller has gone.
			return
		}
		ctx.SetHeader("Cache-Control", "no-store")
		next(huma.WithContext(ctx, auth.WithCaller(ctx.Context(), caller)))
	}
}

func rightToEnter(pattern string, caller auth.Caller) auth.Right {
	switch {
	case strings.Contains(pattern, agentPrefix):
		return auth.ActAsAgent
	case pattern == createPlan && !caller.May(auth.ControlRollouts), strings.Contains(pattern, previewPrefix): // Their bodies may be large.
		return auth.Plan
	}
	return auth.SignedIn
}

// authenticate stops an address that has guessed too often from trying a token that a person has chosen.
// Random tokens cannot be guessed, so they neither count nor are stopped, and whoever shares a proxy with a guesser is not locked out.
// A token that has expired or been revoked is no guess either.
func (s *server) authenticate(ctx context.Context, given access.Credentials) (auth.Caller, error) {
	guessable := seal.TokenKind(given.Token) == ""
	if guessable && s.failures.tooMany(given.Address, s.DB.Now()) {
		return auth.Caller{}, tooManyFailures()
	}
	caller, err := s.Access.Authenticate(ctx, given)
	if guessable && errors.Is(err, access.ErrUnknownToken) {
		s.failures.add(given.Address)
	}
	return caller, err
}

func tooManyFailures() error {
	return &v1.Error{Status: http.StatusTooManyRequests, Detail: "this address has exceeded the limit of failed sign-ins; wait a minute"}
}

const (
	maxFailures = 20
	// maxAddresses bounds the count's memory. Beyond it, every address has failed too often.
	maxAddresses = 100_000
)

// failures counts failed sign-ins by address, afresh each minute.
type failures struct {
	mutex  sync.Mutex
	since  time.Time
	counts map[string]int
}

func (f *failures) tooMany(address string, now time.Time) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if now.Sub(f.since) > time.Minute {
		f.since, f.counts = now, map[string]int{}
	}
	return f.counts[address] >= maxFailures || len(f.counts) >= maxAddresses
}

// add must follow tooMany.
func (f *failures) add(address string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.counts) < maxAddresses {
		f.counts[address]++
	}
}
