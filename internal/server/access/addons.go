package access

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// ForPlan returns a context in which the caller's roles for the add-on of a plan count too.
func ForPlan(ctx context.Context, database *db.DB, id string) (context.Context, error) {
	caller := auth.CallerOf(ctx)
	if len(caller.AddonRoles) == 0 {
		return ctx, nil
	}
	origin, err := db.Query(ctx, database, auth.Read, func(tx *db.Tx) (plandb.Origin, error) { return db.Optional(plandb.OriginOf(tx, id)) })
	return auth.WithCaller(ctx, caller.For(origin.Addon)), err
}

// storedScope is a v1.AddonRole as tokens and bindings store it.
type storedScope struct{ Addon, Namespaces string }

func storeScope(scope v1.AddonRole) storedScope {
	return storedScope{scope.Addon, strings.Join(scope.Namespaces, ",")}
}

func (s storedScope) scope() v1.AddonRole {
	if s.Addon == "" {
		return v1.AddonRole{}
	}
	return v1.AddonRole{Addon: s.Addon, Namespaces: strings.Split(s.Namespaces, ",")}
}

// checkScope refuses a role for one add-on that cannot be given. The add-on need not exist yet.
func checkScope(workspace string, scope v1.AddonRole, roles ...v1.Role) error {
	switch {
	case scope.Addon == "" && len(scope.Namespaces) == 0:
		return nil
	case scope.Addon == "" || len(scope.Namespaces) == 0:
		return refusal.Invalid("a role for one add-on names both the add-on and its namespaces; the namespace %s is the whole cluster", v1.AnyNamespace)
	case workspace == auth.Everywhere:
		return refusal.Invalid("a role for one add-on holds in one workspace, and cannot be global")
	case len(validation.IsDNS1123Subdomain(scope.Addon)) > 0:
		return refusal.Invalid("%s is not the name of an add-on", problem.Quote(scope.Addon))
	}
	for _, namespace := range scope.Namespaces {
		if namespace != v1.AnyNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
			return refusal.Invalid("%s is not the name of a namespace", problem.Quote(namespace))
		}
	}
	for _, role := range roles {
		if !slices.Contains(auth.AddonRoles(), role) {
			return refusal.Invalid("the role %s cannot be given for one add-on; those that can are %v", role, auth.AddonRoles())
		}
	}
	return nil
}

// auditScope returns nothing for a role in the whole workspace.
func auditScope(scope v1.AddonRole) []v1.AuditChange {
	if scope.Addon == "" {
		return nil
	}
	return []v1.AuditChange{audit.Changed("addon", nil, scope.Addon), audit.Changed("namespaces", nil, scope.Namespaces)}
}

// addonRights returns the short names of what a caller may do with each add-on that it has a role for.
func addonRights(caller auth.Caller) map[string][]string {
	rights := map[string][]string{}
	for _, role := range caller.AddonRoles {
		rights[role.Addon] = caller.For(role.Addon).Rights()
	}
	return rights
}
