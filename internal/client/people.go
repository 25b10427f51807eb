package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/slipway-fleet/slipway/internal/wire"
)

func reach(global bool) string { return "?global=" + strconv.FormatBool(global) }

// Identity tells who the token's owner is.
func (c *Client) Identity(ctx context.Context) (*wire.Identity, error) {
	return fetch[wire.Identity](ctx, c, http.MethodGet, "/v1/me", nil)
}

// SignInMethods tells how one can sign in. It needs no token.
func (c *Client) SignInMethods(ctx context.Context) (*wire.SignInMethods, error) {
	return fetch[wire.SignInMethods](ctx, c, http.MethodGet, "/auth/methods", nil)
}

// SignInURL returns where a browser signs in for a program that waits on a port of loopback.
func (c *Client) SignInURL(port int, challenge string) string {
	return fmt.Sprintf("%s/auth/login?port=%d&challenge=%s", c.base, port, url.QueryEscape(challenge))
}

// Redeem returns the session for the code that the browser has brought. It needs no token.
func (c *Client) Redeem(ctx context.Context, code wire.SignInCode) (*wire.AccessToken, error) {
	return fetch[wire.AccessToken](ctx, c, http.MethodPost, "/auth/token", code)
}

// NewLink makes a link that signs one browser in as the token's owner.
func (c *Client) NewLink(ctx context.Context) (*wire.SignInLink, error) {
	return fetch[wire.SignInLink](ctx, c, http.MethodPost, "/v1/sign-in-links", nil)
}

// SignOut ends the token, if it is a session.
func (c *Client) SignOut(ctx context.Context) error {
	return c.send(ctx, http.MethodPost, "/auth/logout", nil)
}

// Workspaces lists those that the caller may read.
func (c *Client) Workspaces(ctx context.Context) (*wire.List[wire.Workspace], error) {
	return fetch[wire.List[wire.Workspace]](ctx, c, http.MethodGet, "/v1/workspaces", nil)
}

// SaveWorkspace creates a workspace, or changes its settings.
func (c *Client) SaveWorkspace(ctx context.Context, workspace wire.Workspace) error {
	return c.send(ctx, http.MethodPut, at("workspaces", workspace.Name), workspace)
}

// DeleteWorkspace deletes a workspace.
func (c *Client) DeleteWorkspace(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, at("workspaces", name), nil)
}

// Members lists who has which role.
func (c *Client) Members(ctx context.Context, global bool) (*wire.List[wire.Binding], error) {
	return fetch[wire.List[wire.Binding]](ctx, c, http.MethodGet, "/v1/members"+reach(global), nil)
}

// AddMember gives a role to a user or a group.
func (c *Client) AddMember(ctx context.Context, global bool, binding wire.Binding) error {
	return c.send(ctx, http.MethodPost, "/v1/members"+reach(global), binding)
}

// RemoveMember takes a role away. It returns the tokens that come from a user who loses the role admin, or nil.
func (c *Client) RemoveMember(ctx context.Context, global bool, binding wire.Binding) (*wire.MadeTokens, error) {
	return call[wire.MadeTokens](ctx, c, http.MethodPost, "/v1/members/remove"+reach(global), binding)
}

// Tokens lists live tokens.
func (c *Client) Tokens(ctx context.Context, global bool) (*wire.List[wire.AccessToken], error) {
	return fetch[wire.List[wire.AccessToken]](ctx, c, http.MethodGet, "/v1/tokens"+reach(global), nil)
}

// NewToken makes a token.
func (c *Client) NewToken(ctx context.Context, global bool, token wire.AccessToken) (*wire.AccessToken, error) {
	return fetch[wire.AccessToken](ctx, c, http.MethodPost, "/v1/tokens"+reach(global), token)
}

// RevokeToken ends a token, or a user's sessions. It returns the tokens that come from it, or nil.
func (c *Client) RevokeToken(ctx context.Context, global bool, name string, cascade bool) (*wire.MadeTokens, error) {
	return call[wire.MadeTokens](ctx, c, http.MethodDelete, at("tokens", name)+reach(global)+"&cascade="+strconv.FormatBool(cascade), nil)
}

// AuditLog searches the audit log.
func (c *Client) AuditLog(ctx context.Context, global bool, search wire.AuditSearch, page wire.Page) (*wire.List[wire.AuditEntry], error) {
	return fetch[wire.List[wire.AuditEntry]](ctx, c, http.MethodGet, "/v1/audit"+reach(global)+"&"+query(search, page), nil)
}

// Reveal returns a cluster's password or generated value.
func (c *Client) Reveal(ctx context.Context, cluster, key string) (*wire.Secret, error) {
	return fetch[wire.Secret](ctx, c, http.MethodPost, at("clusters", cluster)+"/secrets/"+url.PathEscape(key)+"/reveal", nil)
}

// RotateKey has the server encrypt all that is stored with its first key.
func (c *Client) RotateKey(ctx context.Context) (*wire.Resealed, error) {
	return fetch[wire.Resealed](ctx, c, http.MethodPost, "/v1/encryption/rotate", nil)
}
