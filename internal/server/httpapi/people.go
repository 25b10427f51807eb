package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Reach tells whether a request is about its workspace or about all.
type Reach struct {
	Global bool `query:"global" doc:"Of the whole installation, not of the request's workspace."`
}

func (s *server) peopleRoutes() {
	type list struct {
		Reach
		v1.Page
	}
	type binding struct {
		Reach
		Body v1.RoleBinding
	}
	type newToken struct {
		Reach
		Body v1.AccessToken
	}
	type token struct {
		Reach
		Name    string `path:"name"`
		Cascade bool   `query:"cascade" doc:"Also revoke the tokens that come from it, even if it has ended already."`
	}
	type log struct {
		Reach
		v1.Page
		v1.AuditSearch
	}
	route(s, "GET /v1/me", "get-identity", "Tell who the caller is", simply(s.Access.Identity))
	route(s, "GET /v1/ca", "get-ca", "Get the certificates that verify the server now", simply(s.CurrentCA))
	route(s, "POST /v1/sign-in-links", "create-sign-in-link", "Make a link that signs one browser in to the console as the caller", signIns{s}.newLink)
	route(s, "GET /v1/workspaces", "list-workspaces", "List the workspaces that the caller may read",
		func(ctx context.Context, in *v1.Page) (*v1.List[v1.Workspace], error) {
			workspaces, err := s.Access.Workspaces(ctx)
			return pageOf(*in, workspaces, err)
		})
	route(s, "PUT /v1/workspaces/{name}", "save-workspace", "Create a workspace, or change its settings",
		func(ctx context.Context, in *withBody[v1.Workspace]) (*v1.Workspace, error) {
			workspace := in.body()
			workspace.Name = in.Name
			return s.Access.SaveWorkspace(ctx, workspace)
		})
	route(s, "DELETE /v1/workspaces/{name}", "delete-workspace", "Delete a workspace that has no clusters", doing(s.Access.DeleteWorkspace))
	route(s, "GET /v1/members", "list-members", "List who has which role",
		func(ctx context.Context, in *list) (*v1.List[v1.RoleBinding], error) {
			bindings, err := s.Access.Members(ctx, in.Global)
			return pageOf(in.Page, bindings, err)
		})
	route(s, "POST /v1/members", "add-member", "Give a role to a user or a group",
		func(ctx context.Context, in *binding) (*none, error) {
			return nil, s.Access.AddMember(ctx, in.Global, in.Body)
		})
	route(s, "POST /v1/members/remove", "remove-member", "Take a role away; 204 unless a user who loses admin has made live tokens",
		func(ctx context.Context, in *binding) (*v1.DerivedTokens, error) {
			return s.Access.RemoveMember(ctx, in.Global, in.Body)
		})
	route(s, "GET /v1/tokens", "list-tokens", "List live tokens; the global ones include users' sessions",
		func(ctx context.Context, in *list) (*v1.List[v1.AccessToken], error) {
			tokens, err := s.Access.Tokens(ctx, in.Global)
			return pageOf(in.Page, tokens, err)
		})
	route(s, "POST /v1/tokens", "create-token", "Make a token",
		func(ctx context.Context, in *newToken) (*v1.AccessToken, error) {
			return s.Access.CreateToken(ctx, in.Global, in.Body)
		})
	route(s, "DELETE /v1/tokens/{name}", "revoke-token", "Revoke a token, or a user's sessions; 204 unless it has made live tokens",
		func(ctx context.Context, in *token) (*v1.DerivedTokens, error) {
			return s.Access.RevokeToken(ctx, in.Global, in.Name, in.Cascade)
		})
	route(s, "GET /v1/audit", "list-audit", "Search the audit log, the newest first",
		func(ctx context.Context, in *log) (*v1.List[v1.AuditEntry], error) {
			return s.Audit.Search(ctx, in.Global, in.AuditSearch, in.Page)
		})
	route(s, "POST /v1/encryption/rotate", "rotate-key", "Encrypt all that is stored with the server's first key", simply(s.Maintenance.RotateKey))
}
