package auth

import "slices"

// Right is one thing that a caller may do. Its text completes "may not".
type Right string

// The rights.
const (
	SignedIn Right = "sign in"
	Serve    Right = "act as an agent"

	Read    Right = "read"
	Plan    Right = "make plans"
	Change  Right = "change clusters"
	Steer   Right = "steer rollouts"
	Publish Right = "write templates, catalogs, groups or patches"
	Approve Right = "approve"
	// SetPolicy covers all that decides how a change reaches a cluster.
	SetPolicy Right = "choose or edit a rollout policy, or change a cluster's labels or approval mode"
	Hurry     Right = "declare an emergency"
	Reveal    Right = "reveal secrets or make agent tokens"
	Manage    Right = "manage members and tokens, or read the audit log"
	Govern    Right = "manage the installation"
)

// Rights returns the short names, for programs, of what a caller may do.
func (c Caller) Rights() []string {
	names := []string{}
	for name, right := range map[string]Right{
		"read": Read, "plan": Plan, "change": Change, "steer": Steer, "publish": Publish, "approve": Approve,
		"policy": SetPolicy, "emergency": Hurry, "reveal": Reveal, "manage": Manage, "govern": Govern,
	} {
		if c.May(right) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Role is a set of rights that can be bound to a user, a group or a token.
type Role string

// The roles. The last three each add one right to another role.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Author   Role = "author"
	Approver Role = "approver"
	Admin    Role = "admin"

	PolicySetter Role = "policy"
	Emergency    Role = "emergency"
	Revealer     Role = "reveal"
)

// Roles returns every role.
func Roles() []Role {
	return []Role{Viewer, Operator, Author, Approver, Admin, PolicySetter, Emergency, Revealer}
}

func (r Role) gives(right Right) bool {
	var rights []Right
	switch r {
	case Admin:
		return true
	case Viewer:
		rights = []Right{Read}
	case Operator:
		rights = []Right{Read, Plan, Change, Steer}
	case Author:
		rights = []Right{Read, Plan, Change, Steer, Publish}
	case Approver:
		rights = []Right{Read, Steer, Approve}
	case PolicySetter:
		rights = []Right{Read, SetPolicy}
	case Emergency:
		rights = []Right{Read, Hurry}
	case Revealer:
		rights = []Right{Read, Reveal}
	}
	return slices.Contains(rights, right)
}

// Givers returns the roles that have a right.
func (r Right) Givers() (roles []string) {
	for _, role := range Roles() {
		if role.gives(r) {
			roles = append(roles, string(role))
		}
	}
	return roles
}
