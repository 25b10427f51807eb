package auth

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Right is one thing that a caller may do. Its text completes "may not".
type Right string

// The rights.
const (
	SignedIn   Right = "sign in"
	ActAsAgent Right = "act as an agent"

	Read            Right = "read"
	Plan            Right = "make plans"
	Change          Right = "change clusters"
	ControlRollouts Right = "steer rollouts"
	Publish         Right = "write templates, catalogs, groups or patches"
	Approve         Right = "approve"
	// BindAddons is the part of Publish that no role for one add-on has.
	BindAddons Right = "create or delete an add-on, or change its selector, its dependsOn, or its template or what that uses"
	// SetObjects is an author's, since an object can say whatever its chart can be told, and approvers cannot see a secret value.
	SetObjects Right = "set or change a parameter of type object, or a secret value for a field that is no password"
	// SetPolicy covers all that decides how a change reaches a cluster.
	SetPolicy        Right = "choose or edit a rollout policy, or change a cluster's labels or approval mode"
	DeclareEmergency Right = "declare an emergency"
	Reveal           Right = "reveal secrets or make agent tokens"
	Manage           Right = "manage members and tokens, or read the audit log"
	GlobalAdmin      Right = "manage the installation"
)

// Rights returns the short names, for programs, of what a caller may do.
func (c Caller) Rights() []string {
	names := []string{}
	for name, right := range map[string]Right{
		"read": Read, "plan": Plan, "change": Change, "steer": ControlRollouts, "publish": Publish, "approve": Approve,
		"policy": SetPolicy, "emergency": DeclareEmergency, "reveal": Reveal, "manage": Manage, "govern": GlobalAdmin,
	} {
		if c.May(right) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func roleGives(r v1.Role, right Right) bool {
	return r == v1.RoleAdmin || slices.Contains(RightsOf(r), right)
}

// RightsOf returns the rights that it takes to do all that a role can.
func RightsOf(r v1.Role) (rights []Right) {
	switch r {
	case v1.RoleAdmin:
		rights = []Right{Manage} // Only an admin has that, and an admin has all others.
	case v1.RoleViewer:
		rights = []Right{Read}
	case v1.RoleOperator:
		rights = []Right{Read, Plan, Change, ControlRollouts}
	case v1.RoleAuthor:
		rights = []Right{Read, Plan, Change, ControlRollouts, Publish, BindAddons, SetObjects}
	case v1.RoleApprover:
		rights = []Right{Read, ControlRollouts, Approve}
	case v1.RolePolicy:
		rights = []Right{Read, SetPolicy}
	case v1.RoleEmergency:
		rights = []Right{Read, DeclareEmergency}
	case v1.RoleReveal:
		rights = []Right{Read, Reveal}
	}
	return rights
}

// Roles returns the roles that have a right.
func (r Right) Roles() (roles []string) {
	for _, role := range v1.Roles() {
		if roleGives(role, r) {
			roles = append(roles, string(role))
		}
	}
	return roles
}
