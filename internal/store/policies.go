package store

import (
	"errors"

	"github.com/slipway-fleet/slipway/internal/document"
)

// Policies returns the rollout policies, by name.
func (t *Tx) Policies() ([]*document.Policy, error) {
	var rows []struct {
		Name     string
		Document []byte
	}
	err := t.list(&rows, `SELECT name, sealed_document AS document FROM policies WHERE workspace = @workspace ORDER BY name`)
	policies := make([]*document.Policy, len(rows))
	for i, row := range rows {
		err = errors.Join(err, t.unseal("policy "+row.Name, row.Document, &policies[i]))
	}
	return policies, err
}

// SavePolicy creates or replaces a policy.
func (t *Tx) SavePolicy(doc *document.Policy) error {
	name := doc.Metadata.Name
	return t.exec(`
		INSERT INTO policies (name, sealed_document, workspace) VALUES (?, ?, @workspace)
		ON CONFLICT (name, workspace) DO UPDATE SET sealed_document = excluded.sealed_document`, name, t.seal("policy "+name, doc))
}

// DeletePolicy deletes a policy, and reports whether there was one.
func (t *Tx) DeletePolicy(name string) (bool, error) {
	return t.changed(`DELETE FROM policies WHERE workspace = @workspace AND name = ?`, name)
}
