package httpapi

import (
	"context"
	"encoding/json"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/console"
)

// newLink leads to the request's workspace if the caller may read it. Otherwise the console finds one.
func (s signIns) newLink(ctx context.Context, _ *none) (*v1.SignInLink, error) {
	who, err := s.Access.Identity(ctx)
	if err != nil {
		return nil, err
	}
	code, expires, err := s.Access.CreateLink(ctx)
	if err != nil {
		return nil, err
	}
	page := s.URL.JoinPath(console.Home)
	if auth.Require(ctx, auth.Read) == nil {
		page = page.JoinPath(who.Workspace, "/")
	}
	page.Fragment = "code=" + code
	return &v1.SignInLink{URL: page.String(), ExpiresAt: expires}, nil
}

// redeemLink never replaces a browser's session, or a link from someone else could put a user to work under their name.
// It uses the link up even then, since the browser's history has it.
func (s signIns) redeemLink(w http.ResponseWriter, r *http.Request) error {
	var given v1.LinkCode
	_ = json.NewDecoder(r.Body).Decode(&given) // What is not JSON is no code either.
	if s.hasSession(r) {
		if err := s.Access.DiscardLink(r.Context(), given.Code); err != nil {
			return err
		}
	} else {
		session, err := s.Access.RedeemLink(r.Context(), given.Code, addressOf(r))
		if err != nil {
			return err
		}
		http.SetCookie(w, s.cookie(sessionCookie, session.Token, session.ExpiresAt.Sub(s.DB.Now())))
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s signIns) hasSession(r *http.Request) bool {
	given := s.credentials(r)
	given.Workspace = "" // The page's may not exist.
	_, err := s.authenticate(r.Context(), given)
	return err == nil
}
