package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// AuthClient signs in and out.
type AuthClient struct{ client *Client }

// Auth returns the AuthClient.
func (c *Client) Auth() AuthClient { return AuthClient{c} }

// Identity tells who the token's owner is.
func (c AuthClient) Identity(ctx context.Context) (*v1.Identity, error) {
	return fetch[v1.Identity](ctx, c.client, http.MethodGet, "/v1/me", nil)
}

// Methods tells how one can sign in. It needs no token.
func (c AuthClient) Methods(ctx context.Context) (*v1.SignInMethods, error) {
	return fetch[v1.SignInMethods](ctx, c.client, http.MethodGet, "/auth/methods", nil)
}

// SignInURL returns where a browser signs in for a program that waits on a port of loopback.
func (c AuthClient) SignInURL(port int, challenge string) string {
	return fmt.Sprintf("%s/auth/login?port=%d&challenge=%s", c.client.base, port, url.QueryEscape(challenge))
}

// Redeem returns the session for the code that the browser has brought. It needs no token.
func (c AuthClient) Redeem(ctx context.Context, code v1.SignInCode) (*v1.AccessToken, error) {
	return fetch[v1.AccessToken](ctx, c.client, http.MethodPost, "/auth/token", code)
}

// CreateLink makes a link that signs one browser in as the token's owner.
func (c AuthClient) CreateLink(ctx context.Context) (*v1.SignInLink, error) {
	return fetch[v1.SignInLink](ctx, c.client, http.MethodPost, "/v1/sign-in-links", nil)
}

// SignOut ends the token, if it is a session.
func (c AuthClient) SignOut(ctx context.Context) error {
	return c.client.send(ctx, http.MethodPost, "/auth/logout", nil)
}

// WorkspacesClient manages workspaces.
type WorkspacesClient struct{ client *Client }

// Workspaces returns the WorkspacesClient.
func (c *Client) Workspaces() WorkspacesClient { return WorkspacesClient{c} }

// List lists those that the caller may read.
func (c WorkspacesClient) List(ctx context.Context) (*v1.List[v1.Workspace], error) {
	return fetch[v1.List[v1.Workspace]](ctx, c.client, http.MethodGet, "/v1/workspaces", nil)
}

// Save creates a workspace, or changes its settings.
func (c WorkspacesClient) Save(ctx context.Context, workspace v1.Workspace) error {
	return c.client.send(ctx, http.MethodPut, at("workspaces", workspace.Name), workspace)
}

// Delete deletes a workspace.
func (c WorkspacesClient) Delete(ctx context.Context, name string) error {
	return c.client.send(ctx, http.MethodDelete, at("workspaces", name), nil)
}

// MembersClient manages role bindings: those of the workspace, or with global those that hold everywhere.
type MembersClient struct{ client *Client }

// Members returns the MembersClient.
func (c *Client) Members() MembersClient { return MembersClient{c} }

// List lists who has which role.
func (c MembersClient) List(ctx context.Context, global bool) (*v1.List[v1.RoleBinding], error) {
	return fetch[v1.List[v1.RoleBinding]](ctx, c.client, http.MethodGet, "/v1/members"+scopeQuery(global), nil)
}

// Add gives a role to a user or a group.
func (c MembersClient) Add(ctx context.Context, global bool, binding v1.RoleBinding) error {
	return c.client.send(ctx, http.MethodPost, "/v1/members"+scopeQuery(global), binding)
}

// Remove takes a role away. It returns the tokens that come from a user who loses the role admin, or nil.
func (c MembersClient) Remove(ctx context.Context, global bool, binding v1.RoleBinding) (*v1.DerivedTokens, error) {
	return call[v1.DerivedTokens](ctx, c.client, http.MethodPost, "/v1/members/remove"+scopeQuery(global), binding)
}

// TokensClient manages access tokens: those of the workspace, or with global those that are valid everywhere.
type TokensClient struct{ client *Client }

// Tokens returns the TokensClient.
func (c *Client) Tokens() TokensClient { return TokensClient{c} }

// List lists live tokens.
func (c TokensClient) List(ctx context.Context, global bool) (*v1.List[v1.AccessToken], error) {
	return fetch[v1.List[v1.AccessToken]](ctx, c.client, http.MethodGet, "/v1/tokens"+scopeQuery(global), nil)
}

// Create makes a token.
func (c TokensClient) Create(ctx context.Context, global bool, token v1.AccessToken) (*v1.AccessToken, error) {
	return fetch[v1.AccessToken](ctx, c.client, http.MethodPost, "/v1/tokens"+scopeQuery(global), token)
}

// Revoke ends a token, or a user's sessions. It returns the tokens that come from it, or nil.
func (c TokensClient) Revoke(ctx context.Context, global bool, name string, cascade bool) (*v1.DerivedTokens, error) {
	return call[v1.DerivedTokens](ctx, c.client, http.MethodDelete, at("tokens", name)+scopeQuery(global)+"&cascade="+strconv.FormatBool(cascade), nil)
}

// AdminClient reads the audit log and rotates the encryption key.
type AdminClient struct{ client *Client }

// Admin returns the AdminClient.
func (c *Client) Admin() AdminClient { return AdminClient{c} }

// AuditLog searches the audit log.
func (c AdminClient) AuditLog(ctx context.Context, global bool, search v1.AuditSearch, page v1.Page) (*v1.List[v1.AuditEntry], error) {
	return fetch[v1.List[v1.AuditEntry]](ctx, c.client, http.MethodGet, "/v1/audit"+scopeQuery(global)+"&"+query(search, page), nil)
}

// RotateKey has the server encrypt all that is stored with its first key.
func (c AdminClient) RotateKey(ctx context.Context) (*v1.KeyRotationResult, error) {
	return fetch[v1.KeyRotationResult](ctx, c.client, http.MethodPost, "/v1/encryption/rotate", nil)
}

func scopeQuery(global bool) string { return "?global=" + strconv.FormatBool(global) }
