package auth

import (
	"context"
	"strings"

	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// ServerName is the name under which the server acts by itself.
const ServerName = "the server"

type callerKey struct{}

// WithCaller returns a context in which services work for a caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// AsServer returns a context in which the server works in a workspace, with all rights.
func AsServer(ctx context.Context, workspace string) context.Context {
	return WithCaller(ctx, System(ServerName, workspace))
}

// CallerOf returns the context's caller. If it has none, that is one without any right.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Require refuses the context's caller if it lacks one of some rights.
func Require(ctx context.Context, rights ...Right) error { return CallerOf(ctx).Require(rights...) }

// Require refuses a caller that lacks one of some rights, and says who has it.
func (c Caller) Require(rights ...Right) error {
	for _, right := range rights {
		switch {
		case c.May(right):
		case c.Cluster != "":
			return refusal.Forbidden("an agent's token is good for its agent only")
		case right == ActAsAgent:
			return refusal.Forbidden("this needs an agent's token")
		case c.MayPlan(right):
			return refusal.Forbidden("%s may not %s: this token can only plan", c.Name, right)
		case right == GlobalAdmin:
			return refusal.Forbidden("%s may not %s; that requires a global admin", c.Name, right)
		case len(c.AddonRoles) > 0:
			return refusal.Forbidden("%s may not %s here: its role is for add-on %s, and this requires the role %s for %s", c.Name, right,
				c.AddonRoles[0].Addon, strings.Join(right.Roles(), " or "), c.scopeOf(right))
		default:
			roles := strings.Join(right.Roles(), " or ")
			return refusal.Forbidden("%s may not %s in workspace %s; that requires the role %s", c.Name, right, c.Workspace, roles)
		}
	}
	return nil
}

// RequireToPlan refuses a caller that may not even see a plan which requires some rights.
func (c Caller) RequireToPlan(rights ...Right) error {
	for _, right := range rights {
		if !c.MayPlan(right) {
			return c.Require(right)
		}
	}
	return nil
}

// Scope returns the workspace whose members, tokens or log are meant, and the right that managing those requires.
func (c Caller) Scope(global bool) (string, Right) {
	if global {
		return Everywhere, GlobalAdmin
	}
	return c.Workspace, Manage
}
