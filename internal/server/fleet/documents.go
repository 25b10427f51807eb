package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Policies returns the rollout policies whose labels match, by name.
func (f *Fleet) Policies(ctx context.Context, selector labels.Selector) ([]*document.Policy, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Documents)
	return slices.DeleteFunc(append([]*document.Policy{}, document.Only[*document.Policy](all)...), func(p *document.Policy) bool {
		return !selector.Matches(labels.Set(p.Metadata.Labels))
	}), err
}

// Policy returns one rollout policy.
func (f *Fleet) Policy(ctx context.Context, name string) (*document.Policy, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Documents)
	if p := policyNamed(all, name); p != nil {
		return p, nil
	}
	return nil, cmp.Or(err, notStored(plan.Ref{Kind: plan.Policy, Name: name}))
}

// rightToWrite returns what it takes to save or delete a document that is no cluster.
func rightToWrite(kind plan.Kind) auth.Right {
	if kind == plan.Policy {
		return auth.SetPolicy
	}
	return auth.Publish
}

// DeleteDocument deletes a policy, a profile or a Secret. Rollouts and clusters keep what they have taken of it.
func (f *Fleet) DeleteDocument(ctx context.Context, ref plan.Ref) error {
	return f.write(ctx, rightToWrite(ref.Kind), func(c *change) error {
		if ref.Kind != plan.Secret { // The operator deletes those as they go from its cluster.
			if err := checkUnlocked(c.Tx, ref); err != nil {
				return err
			}
		}
		return c.deleteDocument(ref)
	})
}

func (c *change) deleteDocument(ref plan.Ref) error {
	if ref.Kind == plan.Profile {
		if err := c.checkProfileUnused(ref.Name); err != nil {
			return err
		}
	}
	if found, err := c.Tx.DeleteDocument(ref); !found {
		return cmp.Or(err, notStored(ref))
	}
	return errors.Join(c.Unmark(ref), c.audit("delete", string(ref.Kind), ref.Name))
}

func notStored(ref plan.Ref) error {
	return refuse(ErrNotFound, "no %s%s %q; see slipway get %s", map[plan.Kind]string{plan.Policy: "rollout "}[ref.Kind], ref.Kind, ref.Name, problem.Plural(string(ref.Kind)))
}

// policyNamed returns the last of a name, or nil.
func policyNamed(documents []document.Whole, name string) *document.Policy {
	policy, _ := plan.Ref{Kind: plan.Policy, Name: name}.Find(documents).(*document.Policy)
	return policy
}

// termsFor chooses a plan's policy. An undo, a plan from an agent, a check and a restore only mend what has been released already, so they follow none.
// Whether the built-in policy has anything to do is settled when the members are enrolled.
func termsFor(intent v1.Intent, documents []document.Whole) (store.Terms, error) {
	direct := []string{causeUndo, causeReplacement, causeDeletion, causeAdoption, causeMend, causeDestroy, causeRestore}
	switch doc := policyNamed(documents, cmp.Or(intent.Policy, rollout.DefaultName)); {
	case intent.Emergency || slices.Contains(direct, intent.Cause):
	case doc != nil:
		return store.Terms{Policy: doc.Metadata.Name, Spec: &doc.Spec}, nil
	case intent.Policy != "":
		return store.Terms{}, notStored(plan.Ref{Kind: plan.Policy, Name: intent.Policy})
	default:
		return store.Terms{Policy: rollout.BuiltInName}, nil
	}
	return store.Terms{}, nil
}

func policyOf(terms store.Terms) *rollout.Policy {
	if terms.Policy == rollout.BuiltInName {
		return rollout.BuiltIn()
	}
	if terms.Spec == nil {
		return rollout.Direct()
	}
	policy, _ := rollout.Compile(*terms.Spec) // It was checked before it was stored.
	return policy
}
