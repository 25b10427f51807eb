package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/slipway-fleet/slipway/internal/wire"
)

// OIDC is the sign-in provider. There is none if Issuer is empty.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for besides openid.
	Scopes []string
	// NameClaim and GroupsClaim are read from the ID token.
	NameClaim, GroupsClaim string
}

// provider is looked up at the first sign-in, so that the server starts, and agents are served, while it is down.
type provider struct {
	OIDC
	callback string
	found    atomic.Pointer[oidc.Provider]
}

func (p *provider) connect(ctx context.Context) (context.Context, *oauth2.Config, error) {
	if p.Issuer == "" {
		return nil, nil, &wire.Error{Status: http.StatusNotFound, Detail: "this server has no sign-in provider; use a token"}
	}
	ctx = oidc.ClientContext(ctx, &http.Client{Timeout: 15 * time.Second})
	if p.found.Load() == nil {
		found, err := oidc.NewProvider(ctx, p.Issuer)
		if err != nil {
			return nil, nil, &wire.Error{Status: http.StatusBadGateway, Detail: "reach the sign-in provider: " + err.Error()}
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
	var claims map[string]any
	if err == nil {
		err = token.Claims(&claims)
	}
	name, _ = claims[p.NameClaim].(string)
	switch verified, stated := claims["email_verified"]; {
	case err != nil:
		return "", nil, err
	case token.Nonce != a.Nonce:
		return "", nil, errors.New("the ID token is for another sign-in")
	case name == "":
		return "", nil, fmt.Errorf("the ID token has no claim %q; see --oidc-scope and --oidc-name-claim", p.NameClaim)
	case p.NameClaim == "email" && stated && fmt.Sprint(verified) != "true":
		return "", nil, fmt.Errorf("the provider has not verified the address %s", name)
	}
	listed, isList := claims[p.GroupsClaim].([]any)
	if !isList {
		listed = []any{claims[p.GroupsClaim]}
	}
	for _, item := range listed {
		if group, ok := item.(string); ok {
			groups = append(groups, group)
		}
	}
	return name, groups, nil
}
