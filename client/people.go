package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func reach(global bool) string { return "?global=" + strconv.FormatBool(global) }

// Identity tells who the token's owner is.
func (c *Client) Identity(ctx context.Context) (*v1.Identity, error) {
	return fetch[v1.Identity](ctx, c, http.MethodGet, "/v1/me", nil)
}

// SignInMethods tells how one can sign in. It needs no token.
func (c *Client) SignInMethods(ctx context.Context) (*v1.SignInMethods, error) {
	return fetch[v1.SignInMethods](ctx, c, http.MethodGet, "/auth/methods", nil)
}

// SignInURL returns where a browser signs in for a program that waits on a port of loopback.
func (c *Client) SignInURL(port int, challenge string) string {
	return fmt.Sprintf("%s/auth/login?port=%d&challenge=%s", c.base, port, url.QueryEscape(challenge))
}

// Redeem returns the session for the code that the browser has brought. It needs no token.
func (c *Client) Redeem(ctx context.Context, code v1.SignInCode) (*v1.AccessToken, error) {
	return fetch[v1.AccessToken](ctx, c, http.MethodPost, "/auth/token", code)
}

// NewLink makes a link that signs one browser in as the token's owner.
func (c *Client) NewLink(ctx context.Context) (*v1.SignInLink, error) {
	return fetch[v1.SignInLink](ctx, c, http.MethodPost, "/v1/sign-in-links", nil)
}

// SignOut ends the token, if it is a session.
func (c *Client) SignOut(ctx context.Context) error {
	return c.send(ctx, http.MethodPost, "/auth/logout", nil)
}

// Workspaces lists those that the caller may read.
func (c *Client) Workspaces(ctx context.Context) (*v1.List[v1.Workspace], error) {
	return fetch[v1.List[v1.Workspace]](ctx, c, http.MethodGet, "/v1/workspaces", nil)
}

// SaveWorkspace creates a workspace, or changes its settings.
func (c *Client) SaveWorkspace(ctx context.Context, workspace v1.Workspace) error {
	return c.send(ctx, http.MethodPut, at("workspaces", workspace.Name), workspace)
}

// DeleteWorkspace deletes a workspace.
func (c *Client) DeleteWorkspace(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, at("workspaces", name), nil)
}

// Members lists who has which role.
func (c *Client) Members(ctx context.Context, global bool) (*v1.List[v1.Binding], error) {
	return fetch[v1.List[v1.Binding]](ctx, c, http.MethodGet, "/v1/members"+reach(global), nil)
}

// AddMember gives a role to a user or a group.
func (c *Client) AddMember(ctx context.Context, global bool, binding v1.Binding) error {
	return c.send(ctx, http.MethodPost, "/v1/members"+reach(global), binding)
}

// RemoveMember takes a role away. It returns the tokens that come from a user who loses the role admin, or nil.
func (c *Client) RemoveMember(ctx context.Context, global bool, binding v1.Binding) (*v1.MadeTokens, error) {
	return call[v1.MadeTokens](ctx, c, http.MethodPost, "/v1/members/remove"+reach(global), binding)
}

// Tokens lists live tokens.
func (c *Client) Tokens(ctx context.Context, global bool) (*v1.List[v1.AccessToken], error) {
	return fetch[v1.List[v1.AccessToken]](ctx, c, http.MethodGet, "/v1/tokens"+reach(global), nil)
}

// NewToken makes a token.
func (c *Client) NewToken(ctx context.Context, global bool, token v1.AccessToken) (*v1.AccessToken, error) {
	return fetch[v1.AccessToken](ctx, c, http.MethodPost, "/v1/tokens"+reach(global), token)
}

// RevokeToken ends a token, or a user's sessions. It returns the tokens that come from it, or nil.
func (c *Client) RevokeToken(ctx context.Context, global bool, name string, cascade bool) (*v1.MadeTokens, error) {
	return call[v1.MadeTokens](ctx, c, http.MethodDelete, at("tokens", name)+reach(global)+"&cascade="+strconv.FormatBool(cascade), nil)
}

// AuditLog searches the audit log.
func (c *Client) AuditLog(ctx context.Context, global bool, search v1.AuditSearch, page v1.Page) (*v1.List[v1.AuditEntry], error) {
	return fetch[v1.List[v1.AuditEntry]](ctx, c, http.MethodGet, "/v1/audit"+reach(global)+"&"+query(search, page), nil)
}

// Reveal returns a cluster's password or generated value.
func (c *Client) Reveal(ctx context.Context, cluster, key string) (*v1.Secret, error) {
	return fetch[v1.Secret](ctx, c, http.MethodPost, at("clusters", cluster)+"/secrets/"+url.PathEscape(key)+"/reveal", nil)
}

// RotateKey has the server encrypt all that is stored with its first key.
func (c *Client) RotateKey(ctx context.Context) (*v1.Resealed, error) {
	return fetch[v1.Resealed](ctx, c, http.MethodPost, "/v1/encryption/rotate", nil)
}
