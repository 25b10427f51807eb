// Package auth says who is calling and what they may do.
package auth

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// DefaultWorkspace is there from the start.
const DefaultWorkspace = "default"

// Everywhere stands for a workspace in what holds for the whole installation.
const Everywhere = ""

// Caller is the owner of a token, at work in one workspace.
type Caller struct {
	Name string
	// Workspace is where the request works. Roles are those that the caller has there, and Global those it has everywhere.
	Workspace     string
	Roles, Global []v1.Role
	// AddonRoles are those that it has for single add-ons. Only those for Addon count, which For sets.
	AddonRoles []AddonRole
	Addon      string
	// PlanOnly lets it plan all that its roles could do, and do none of it.
	PlanOnly bool
	// Cluster is the UUID of an agent's cluster.
	Cluster string
	// Token is the hash of its token, and Address where it calls from.
	Token, Address string
}

// System returns the server itself, which acts for no one in particular.
func System(name, workspace string) Caller {
	return Caller{Name: name, Workspace: workspace, Global: []v1.Role{v1.RoleAdmin}}
}

// May reports whether the caller has a right.
func (c Caller) May(right Right) bool {
	return c.MayPlan(right) && (!c.PlanOnly || right == Read || right == Plan || right == SignedIn)
}

// MayPlan reports whether the caller may see a plan made of what requires a right.
func (c Caller) MayPlan(right Right) bool {
	switch agent := c.Cluster != ""; {
	case agent || right == ActAsAgent:
		return agent && right == ActAsAgent
	case right == SignedIn:
		return c.Name != ""
	case right == GlobalAdmin:
		return slices.Contains(c.Global, v1.RoleAdmin)
	}
	return c.hasEverywhere(right) || slices.ContainsFunc(c.AddonRoles, func(role AddonRole) bool { return role.gives(right, c.Addon) })
}

// hasEverywhere reports whether a role for the whole workspace gives the caller a right.
func (c Caller) hasEverywhere(right Right) bool {
	return slices.ContainsFunc(slices.Concat(c.Roles, c.Global), func(role v1.Role) bool { return roleGives(role, right) })
}
