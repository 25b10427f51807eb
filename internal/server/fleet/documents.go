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
func (f *Fleet) Policies(ctx context.Context, selector labels.Selector) ([]*v1.PolicyDocument, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Documents)
	return slices.DeleteFunc(append([]*v1.PolicyDocument{}, document.Only[*v1.PolicyDocument](all)...), func(p *v1.PolicyDocument) bool {
		return !selector.Matches(labels.Set(p.Metadata.Labels))
	}), err
}

// Policy returns one rollout policy.
func (f *Fleet) Policy(ctx context.Context, name string) (*v1.PolicyDocument, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Documents)
	if p := policyNamed(all, name); p != nil {
		return p, nil
	}
	return nil, cmp.Or(err, notStored(v1.DocumentRef{Kind: v1.KindPolicy, Name: name}))
}

// rightToWrite returns what it takes to save or delete a document that is no cluster.
func rightToWrite(kind v1.Kind) auth.Right {
	if kind == v1.KindPolicy {
		return auth.SetPolicy
	}
	return auth.Publish
}

// DeleteDocument deletes a policy, a profile or a Secret. Rollouts and clusters keep what they have taken of it.
func (f *Fleet) DeleteDocument(ctx context.Context, ref v1.DocumentRef) error {
	return f.write(ctx, rightToWrite(ref.Kind), func(c *change) error {
		if ref.Kind != v1.KindSecret { // The operator deletes those as they go from its cluster.
			if err := checkUnlocked(c.Tx, ref); err != nil {
				return err
			}
		}
		return c.deleteDocument(ref)
	})
}

func (c *change) deleteDocument(ref v1.DocumentRef) error {
	if ref.Kind == v1.KindProfile {
		if err := c.checkProfileUnused(ref.Name); err != nil {
			return err
		}
	}
	if found, err := c.Tx.DeleteDocument(ref); !found {
		return cmp.Or(err, notStored(ref))
	}
	return errors.Join(c.Unmark(ref), c.audit("delete", string(ref.Kind), ref.Name))
}

func notStored(ref v1.DocumentRef) error {
	return refuse(ErrNotFound, "no %s%s %q; see slipway get %s", map[v1.Kind]string{v1.KindPolicy: "rollout "}[ref.Kind], ref.Kind, ref.Name, problem.Plural(string(ref.Kind)))
}

// policyNamed returns the last of a name, or nil.
func policyNamed(documents []v1.StoredDocument, name string) *v1.PolicyDocument {
	policy, _ := plan.FindDocument(v1.DocumentRef{Kind: v1.KindPolicy, Name: name}, documents).(*v1.PolicyDocument)
	return policy
}

// termsFor chooses a plan's policy. An undo, a plan from an agent, a check and a restore only mend what has been released already, so they follow none.
// Whether the built-in policy has anything to do is settled when the members are enrolled.
func termsFor(intent v1.Intent, documents []v1.StoredDocument) (store.Terms, error) {
	direct := []string{causeUndo, causeReplacement, causeDeletion, causeAdoption, causeMend, causeDestroy, causeRestore}
	switch doc := policyNamed(documents, cmp.Or(intent.Policy, rollout.DefaultName)); {
	case intent.Emergency || slices.Contains(direct, intent.Cause):
	case doc != nil:
		return store.Terms{Policy: doc.Metadata.Name, Spec: &doc.Spec}, nil
	case intent.Policy != "":
		return store.Terms{}, notStored(v1.DocumentRef{Kind: v1.KindPolicy, Name: intent.Policy})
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
