package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Policies returns the rollout policies whose labels match, by name.
func (f *Fleet) Policies(ctx context.Context, selector labels.Selector) ([]*document.Policy, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Policies)
	return slices.DeleteFunc(all, func(p *document.Policy) bool { return err != nil || !selector.Matches(labels.Set(p.Metadata.Labels)) }), err
}

// Policy returns one rollout policy.
func (f *Fleet) Policy(ctx context.Context, name string) (*document.Policy, error) {
	all, err := f.Policies(ctx, labels.Everything())
	if p := policyNamed(all, name); p != nil {
		return p, nil
	}
	return nil, cmp.Or(err, noPolicy(name))
}

// DeletePolicy deletes a rollout policy. Rollouts that have begun keep their copy.
func (f *Fleet) DeletePolicy(ctx context.Context, name string) error {
	return f.write(ctx, auth.SetPolicy, func(c *change) error { return c.deletePolicy(name) })
}

func (c *change) deletePolicy(name string) error {
	if found, err := c.Tx.DeletePolicy(name); !found {
		return cmp.Or(err, noPolicy(name))
	}
	return errors.Join(c.Unmark(plan.Ref{Kind: plan.Policy, Name: name}), c.audit("delete", "policy", name))
}

func noPolicy(name string) error {
	return refuse(ErrNotFound, "no rollout policy %q; see slipway get policies", name)
}

// policyNamed returns the first of a name, or nil.
func policyNamed(policies []*document.Policy, name string) *document.Policy {
	if i := slices.IndexFunc(policies, func(p *document.Policy) bool { return p.Metadata.Name == name }); i >= 0 {
		return policies[i]
	}
	return nil
}

// termsFor chooses a plan's policy. An undo, a replacement and a restore only mend what has been released already, so they follow none.
func termsFor(intent wire.Intent, policies []*document.Policy) (store.Terms, error) {
	switch doc := policyNamed(policies, cmp.Or(intent.Policy, rollout.DefaultName)); {
	case intent.Emergency || slices.Contains([]string{causeUndo, causeReplacement, causeRestore}, intent.Cause):
	case doc != nil:
		return store.Terms{Policy: doc.Metadata.Name, Spec: &doc.Spec}, nil
	case intent.Policy != "":
		return store.Terms{}, noPolicy(intent.Policy)
	}
	return store.Terms{}, nil
}

func policyOf(terms store.Terms) *rollout.Policy {
	if terms.Spec == nil {
		return rollout.Direct()
	}
	policy, _ := rollout.Compile(*terms.Spec) // It was checked before it was stored.
	return policy
}
