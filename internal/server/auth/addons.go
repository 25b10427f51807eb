package auth

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// AddonRole is a role for one add-on.
type AddonRole struct {
	Role v1.Role
	v1.AddonRole
}

// AddonRoles lists those that can be given for one add-on.
func AddonRoles() []v1.Role {
	return []v1.Role{v1.RoleOperator, v1.RoleAuthor, v1.RoleApprover, v1.RoleEmergency}
}

// gives reports whether the role has a right for an add-on, or with "" for the rest of the workspace.
// What a plan has in it is checked once it has been made.
func (r AddonRole) gives(right Right, addon string) bool {
	return roleGives(r.Role, right) && right != BindAddons && (r.Addon == addon || right == Read || right == Plan)
}

// For returns the caller at work on one add-on, or with "" on the rest of the workspace.
func (c Caller) For(addon string) Caller {
	c.Addon = addon
	return c
}

// Namespaces returns those in which the caller has a right for its add-on, or nil if it has that everywhere.
func (c Caller) Namespaces(right Right) []string {
	if c.hasEverywhere(right) {
		return nil
	}
	namespaces := sets.New[string]()
	for _, role := range c.AddonRoles {
		if role.Addon == c.Addon && role.gives(right, c.Addon) {
			namespaces.Insert(role.Namespaces...)
		}
	}
	if namespaces.Has(v1.AnyNamespace) {
		return nil
	}
	return sets.List(namespaces)
}

// RequireNamespaces refuses a caller who does not have some rights in all of some namespaces.
func (c Caller) RequireNamespaces(namespaces []string, rights ...Right) error {
	for _, right := range rights {
		allowed := c.Namespaces(right)
		i := slices.IndexFunc(namespaces, func(namespace string) bool { return !slices.Contains(allowed, namespace) })
		if allowed == nil || i < 0 {
			continue
		}
		where := "in namespace " + namespaces[i]
		if namespaces[i] == v1.AnyNamespace {
			where = "that name no namespace"
		}
		return refusal.Forbidden("%s may not change objects %s: its role for add-on %s is limited to %s", c.Name, where, c.Addon, problem.Names("namespace", allowed))
	}
	return nil
}

// RequireConfinement refuses to publish versions that are limited to some namespaces, or to none, unless the caller may publish there.
func (c Caller) RequireConfinement(namespaces []string) error {
	if len(namespaces) == 0 {
		namespaces = []string{v1.AnyNamespace}
	}
	return c.RequireNamespaces(namespaces, Publish)
}

// scopeOf names the least that a role with a right would have to be for.
func (c Caller) scopeOf(right Right) string {
	if c.Addon != "" && slices.ContainsFunc(AddonRoles(), func(role v1.Role) bool { return AddonRole{Role: role}.gives(right, "") }) {
		return "add-on " + c.Addon
	}
	return "the whole workspace"
}
