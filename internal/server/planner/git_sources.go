package planner

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

// needForSources notes that whoever saves or prunes a Git source must have all of its roles, those before and those after.
// Otherwise a commit could do for them what they may not.
func (d *draft) needForSources() error {
	documents := append([]v1.StoredDocument{}, d.SaveDocuments...)
	for _, ref := range append(d.Saved(), d.Pruned...) {
		documents = append(documents, plan.FindDocument(ref, d.base.Documents))
	}
	for _, doc := range documents {
		source, isSource := doc.(*v1.GitSourceDocument)
		if !isSource {
			continue
		}
		for _, role := range source.Spec.Roles {
			if err := d.need(auth.RightsOf(role)...); err != nil {
				return fmt.Errorf("%s: %w", library.WhyRoleIsNeeded(source, role), err)
			}
		}
		if err := d.needForVault(source); err != nil {
			return err
		}
	}
	return nil
}

// needForVault notes that a source's own password from Vault is revealed to whoever chooses its URL.
func (d *draft) needForVault(source *v1.GitSourceDocument) error {
	var before v1.GitSourceSpec
	if stored, ok := plan.FindDocument(v1.RefOf(source), d.base.Documents).(*v1.GitSourceDocument); ok {
		before = stored.Spec
	}
	if !document.SendsNewVaultValue(source.Spec, before) {
		return nil
	}
	if err := d.need(auth.Reveal); err != nil {
		return fmt.Errorf("source %s would send a value from Vault to its URL: %w", source.Metadata.Name, err)
	}
	return nil
}

// checkSigningKeys refuses a key that would refuse every commit, and a private one, which every reader of the source would see.
func checkSigningKeys(sources []*v1.GitSourceDocument) (problems v1.Problems) {
	for _, doc := range sources {
		for i, key := range doc.Spec.SigningKeys {
			if err := gitrepo.CheckSigningKey(key); err != nil {
				problems.Add(doc.Spec.At("signingKeys"), "spec.signingKeys", "source %s: spec.signingKeys[%d]: %v", doc.Metadata.Name, i, err)
			}
		}
	}
	return problems
}
