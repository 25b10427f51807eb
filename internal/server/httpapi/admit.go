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
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

const agentPrefix, createPlan = "/agent_api/", "POST /v1/plans"

type callerKey struct{}

// caller is the fleet as a request's token has it.
type caller struct {
	*fleet.Fleet
	credentials fleet.Credentials
}

func callerOf(ctx context.Context) caller {
	by, _ := ctx.Value(callerKey{}).(caller)
	return by
}

func addressOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // A listener's addresses have a port.
	return host
}

func (s *server) credentials(r *http.Request) fleet.Credentials {
	given := fleet.Credentials{Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), Workspace: r.Header.Get(v1.WorkspaceHeader), Address: addressOf(r)}
	if strings.HasPrefix(r.URL.Path, commanderPrefix) {
		given.Token = r.Header.Get(commanderHeader)
	} else if cookie, err := r.Cookie(s.cookie(sessionCookie, "", 0).Name); err == nil && given.Token == "" {
		given.Token = cookie.Value
	}
	return given
}

// admit lets in those who have the kind of token that a route is for. Which rights it takes is the fleet's to say.
func (s *server) admit(pattern string) func(huma.Context, func(huma.Context)) {
	fits := func(f *fleet.Fleet) error {
		switch {
		case strings.Contains(pattern, agentPrefix):
			return f.May(auth.Serve)
		case pattern == createPlan && f.May(auth.Steer) != nil, strings.Contains(pattern, previewPrefix): // Their bodies may be large.
			return f.May(auth.Plan)
		}
		return f.May(auth.SignedIn)
	}
	return func(ctx huma.Context, next func(huma.Context)) {
		request, _ := humago.Unwrap(ctx)
		given := s.credentials(request)
		f, err := s.authenticate(ctx.Context(), given)
		if err == nil {
			err = fits(f)
		}
		if err != nil {
			refused := s.translate("authenticate", err)
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(s.api, ctx, refused.Status, refused.Detail) // The caller has gone.
			return
		}
		ctx.SetHeader("Cache-Control", "no-store")
		next(huma.WithValue(ctx, callerKey{}, caller{f, given}))
	}
}

// authenticate stops an address that has guessed too often from trying a token that a person has chosen.
// Random tokens cannot be guessed, so they neither count nor are stopped, and whoever shares a proxy with a guesser is not locked out.
// A token that has expired or been revoked is no guess either.
func (s *server) authenticate(ctx context.Context, given fleet.Credentials) (*fleet.Fleet, error) {
	guessable := seal.TokenKind(given.Token) == ""
	if guessable && s.failures.tooMany(given.Address, s.Fleet.Now()) {
		return nil, tooManyFailures()
	}
	f, err := s.Fleet.Authenticate(ctx, given)
	if guessable && errors.Is(err, fleet.ErrUnknownToken) {
		s.failures.add(given.Address)
	}
	return f, err
}

func tooManyFailures() error {
	return &v1.Error{Status: http.StatusTooManyRequests, Detail: "this address has passed the limit of failed sign-ins; wait a minute"}
}

const (
	mostFailures = 20
	// mostAddresses bounds the count's memory. Beyond it, every address has failed too often.
	mostAddresses = 100_000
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
	return f.counts[address] >= mostFailures || len(f.counts) >= mostAddresses
}

// add must follow tooMany.
func (f *failures) add(address string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.counts) < mostAddresses {
		f.counts[address]++
	}
}
