package v1

import (
	"encoding/json"
	"time"
)

// WorkspaceHeader names the workspace of a request. Without it, that is the token's own, or the default one.
const WorkspaceHeader = "Slipway-Workspace"

// Workspace holds templates, catalogs, profiles, policies and clusters, which no other sees.
type Workspace struct {
	Name             string  `json:"name"`
	Title            string  `json:"title,omitempty"`
	SeparateApprover bool    `json:"separateApprover,omitempty" doc:"Nobody may approve a plan that they made or started."`
	Freeze           *Freeze `json:"freeze,omitempty" doc:"The freeze that is in force. A request's is ignored."`

	VaultPaths []string `json:"vaultPaths,omitzero" doc:"The paths of Vault that fromVault may read, with all below them. A request without it keeps them."`
}

// RoleBinding gives a role to a user or a group of the sign-in provider.
type RoleBinding struct {
	Workspace string `json:"workspace,omitempty" doc:"Empty if it holds everywhere. A request's is ignored."`
	Kind      string `json:"kind" enum:"user,group"`
	Subject   string `json:"subject"`
	Role      Role   `json:"role"`
	AddonRole
}

// AccessToken is a token for a program, or for a person where there is no sign-in provider.
type AccessToken struct {
	Name      string    `json:"name"`
	Workspace string    `json:"workspace,omitempty" doc:"Empty if it is good everywhere. A request's is ignored."`
	Roles     []Role    `json:"roles,omitempty"`
	PlanOnly  bool      `json:"planOnly,omitempty" doc:"It may plan what its roles could do, and do none of it."`
	Session   bool      `json:"session,omitempty" doc:"It is a user's sign-in, whose roles come from bindings."`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	CreatedBy string    `json:"createdBy,omitempty" doc:"Only in a list."`
	ExpiresAt time.Time `json:"expiresAt,omitzero" doc:"In 90 days, if a request leaves it out."`
	Token     string    `json:"token,omitempty" doc:"Only in the reply that makes it."`
	AddonRole
}

// DerivedTokens are the tokens that come from a user or a token: those that it made, and that those made.
type DerivedTokens struct {
	Tokens      []AccessToken `json:"tokens,omitempty"`
	Revoked     bool          `json:"revoked,omitempty" doc:"The request has revoked those tokens. Otherwise they still work."`
	AgentTokens []ClusterName `json:"agentTokens,omitempty" doc:"The clusters that have such a token for an agent. These always stay."`
}

// ClusterName names a cluster of any workspace.
type ClusterName struct {
	Workspace string `json:"workspace"`
	Name      string `json:"name"`
}

// Identity is who a caller is.
type Identity struct {
	Name      string   `json:"name"`
	Workspace string   `json:"workspace"`
	Roles     []Role   `json:"roles" doc:"In that workspace."`
	PlanOnly  bool     `json:"planOnly,omitempty"`
	Rights    []string `json:"rights" enum:"read,plan,change,steer,publish,approve,policy,emergency,reveal,manage,govern" doc:"What it may do there."`

	Addons map[string][]string `json:"addons,omitempty" doc:"By add-on, the rights that it has for that one, if it has a role for it."`
}

// SignInMethods tells how one can sign in, besides with a token.
type SignInMethods struct {
	OIDC bool `json:"oidc"`
}

// SignInCode is what a sign-in in the browser has handed to a program, with the PKCE verifier that only that program has.
type SignInCode struct {
	Code     string `json:"code"`
	Verifier string `json:"verifier"`
}

// SignInLink signs one browser in to the console.
type SignInLink struct {
	URL       string    `json:"url" doc:"It is good for one use."`
	ExpiresAt time.Time `json:"expiresAt"`
}

// LinkCode is what the fragment of a sign-in link holds.
type LinkCode struct {
	Code string `json:"code"`
}

// RevealedSecret is a revealed value.
type RevealedSecret struct {
	Value json.RawMessage `json:"value" doc:"Text, a list of texts, or the parts of a generated value."`
}

// AuditEntry is one thing that someone has done.
type AuditEntry struct {
	ID        int64         `json:"id"`
	At        time.Time     `json:"at"`
	Workspace string        `json:"workspace,omitempty"`
	Actor     string        `json:"actor"`
	Address   string        `json:"address,omitempty"`
	Action    string        `json:"action"`
	Kind      string        `json:"kind"`
	Name      string        `json:"name"`
	Plan      string        `json:"plan,omitempty"`
	Commit    Commit        `json:"commit,omitzero" doc:"Set if a Git source has made that plan."`
	Changes   []AuditChange `json:"changes,omitempty"`
}

// AuditChange is one field's change.
type AuditChange struct {
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	Hidden bool            `json:"hidden,omitempty" doc:"It is or may hold a secret, so before and after are left out."`
}

// AuditSearch narrows the audit log down.
type AuditSearch struct {
	Actor  string    `query:"actor"`
	Action string    `query:"action"`
	Kind   string    `query:"kind"`
	Name   string    `query:"name"`
	Plan   string    `query:"plan"`
	Since  time.Time `query:"since"`
	Text   string    `query:"search" doc:"Text in any of those, or in the name of a changed field."`
}

// KeyRotationResult is the result of rotating the encryption key.
type KeyRotationResult struct {
	Values int `json:"values" doc:"How many were under an older key."`
}

// Role is a set of rights that can be bound to a user, a group or a token.
type Role string

// Roles returns every role.
func Roles() []Role {
	return []Role{RoleViewer, RoleOperator, RoleAuthor, RoleApprover, RoleAdmin, RolePolicy, RoleEmergency, RoleReveal}
}

// The roles. The last three each add one right to another role.
const (
	RoleViewer   Role = "viewer"
	RoleOperator Role = "operator"
	RoleAuthor   Role = "author"
	RoleApprover Role = "approver"
	RoleAdmin    Role = "admin"

	RolePolicy    Role = "policy"
	RoleEmergency Role = "emergency"
	RoleReveal    Role = "reveal"
)

// AgentTokenRequest asks for a new agent token.
type AgentTokenRequest struct {
	RevokeOthers bool `json:"revokeOthers,omitempty" doc:"End the cluster's earlier tokens."`
	Rebind       bool `json:"rebind,omitempty" doc:"Also let the next agent come from another Kubernetes cluster, such as a rebuilt one."`

	ClusterUID string `json:"site,omitempty" doc:"Binds the cluster now to the Kubernetes cluster whose kube-system namespace has this UID."`
	Current    string `json:"current,omitempty" doc:"A token that the agent has. While that is good, it is returned in place of a new one."`
}

// AgentToken is all that an agent needs to connect. The server keeps only a hash of it.
type AgentToken struct {
	Token      string `json:"token"`
	URL        string `json:"url" doc:"The server's address for agents."`
	CABundle   string `json:"caBundle,omitempty" doc:"PEM, in base64."`
	AgentImage string `json:"agentImage,omitempty" doc:"The agent's image in a registry, if the server has been told of one."`
}

// CABundle is what verifies the server now.
type CABundle struct {
	PEM string `json:"pem" doc:"Empty if the server speaks plain HTTP, and has been given no CA."`
}
