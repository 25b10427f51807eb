package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// OIDC is the sign-in provider. There is none if Issuer is empty.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides openid.
	Scopes []string
	// NameClaim and GroupsClaim are read from the ID token, or else from userinfo.
	NameClaim, GroupsClaim string
}

// provider is looked up at the first sign-in, so that the server starts, and agents are served, while it is down.
type provider struct {
	OIDC
	callback string
	log      *slog.Logger
	found    atomic.Pointer[oidc.Provider]
}

func (p *provider) connect(ctx context.Context) (context.Context, *oauth2.Config, error) {
	if p.Issuer == "" {
		return nil, nil, &v1.Error{Status: http.StatusNotFound, Detail: "this server has no sign-in provider; use a token"}
	}
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 15 * time.Second})
	if p.found.Load() == nil {
		found, err := oidc.NewProvider(ctx, p.Issuer)
		if err != nil {
			return nil, nil, &v1.Error{Status: http.StatusBadGateway, Detail: "reach the sign-in provider: " + err.Error()}
		}
		p.found.Store(found)
	}
	return ctx, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: p.found.Load().Endpoint(), RedirectURL: p.callback,
		Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}, nil
}

// address returns where the browser signs in.
func (p *provider) address(ctx context.Context, a attempt) (string, error) {
	_, config, err := p.connect(ctx)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), nil
}

// identify returns the user for whom the provider has issued a code.
func (p *provider) identify(ctx context.Context, code string, a attempt) (name string, groups []string, err error) {
	ctx, config, err := p.connect(ctx)
	if err != nil {
		return "", nil, err
	}
	reply, err := config.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its body may quote the client's secret.
		return "", nil, fmt.Errorf("the provider answers %s %s", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return "", nil, err
	}
	raw, _ := reply.Extra("id_token").(string)
	token, err := p.found.Load().Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", nil, fmt.Errorf("verify the ID token: %w", err)
	}
	if token.Nonce != a.Nonce {
		return "", nil, errors.New("the ID token is for another sign-in")
	}
	var inToken, inUserinfo claims
	if err := token.Claims(&inToken); err != nil {
		return "", nil, fmt.Errorf("read the ID token: %w", err)
	}
	// A provider may keep claims for userinfo when it also issues an access token, as Okta does.
	if !p.namedBy(inToken) || p.lacksGroups(inToken) {
		inUserinfo, err = p.userinfo(ctx, reply, token.Subject)
	}
	unread := err
	name, err = p.nameOf(inToken, inUserinfo)
	if err != nil {
		return "", nil, errors.Join(err, unread)
	}
	if unread != nil { // Groups only add roles, and many a user is in none.
		p.log.Warn("a user signs in without the groups that userinfo may have", "user", name, "error", unread)
	}
	groups, err = p.groupsOf(inToken, inUserinfo)
	return name, groups, err
}

// userinfo returns nil if the provider has no such endpoint.
func (p *provider) userinfo(ctx context.Context, reply *oauth2.Token, subject string) (all claims, err error) {
	found := p.found.Load()
	if found.UserInfoEndpoint() == "" {
		return nil, nil
	}
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(reply))
	if err != nil { // It has the reply's body, which may quote the access token.
		return nil, fmt.Errorf("read userinfo: %s", problem.Quote(strings.ReplaceAll(err.Error(), reply.AccessToken, "…")))
	}
	if info.Subject != subject {
		return nil, errors.New("userinfo is about another user than the ID token")
	}
	if err := info.Claims(&all); err != nil {
		return nil, fmt.Errorf("read userinfo: %w", err)
	}
	return all, nil
}
