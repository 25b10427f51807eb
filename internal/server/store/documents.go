package store

import (
	"errors"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Documents returns the policies, profiles and Secrets, by kind and name.
func (t *Tx) Documents() ([]document.Whole, error) {
	var rows []struct {
		plan.Ref
		Document []byte
	}
	err := t.list(&rows, `SELECT kind, name, sealed_document AS document FROM documents WHERE workspace = @workspace ORDER BY kind, name`)
	documents := make([]document.Whole, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var stored document.AnyWhole
		err = t.unseal(rows[i].String(), rows[i].Document, &stored)
		documents[i] = stored.Whole
	}
	return documents, err
}

// SaveDocument creates or replaces one.
func (t *Tx) SaveDocument(doc document.Whole) error {
	ref := plan.RefOf(doc)
	return t.exec(`
		INSERT INTO documents (kind, name, sealed_document, workspace) VALUES (?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE SET sealed_document = excluded.sealed_document`, ref.Kind, ref.Name, t.seal(ref.String(), doc))
}

// DeleteDocument deletes one, and reports whether it was there.
func (t *Tx) DeleteDocument(ref plan.Ref) (bool, error) {
	return t.changed(`DELETE FROM documents WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
}

// ProfileStates returns all that clusters and plans may have of profiles, by digest.
func (t *Tx) ProfileStates() (map[string]*profile.State, error) {
	var rows []struct {
		Digest string
		State  []byte
	}
	err := t.list(&rows, `SELECT digest, sealed_state AS state FROM profile_states WHERE workspace = @workspace`)
	states := make(map[string]*profile.State, len(rows))
	for _, row := range rows {
		states[row.Digest] = &profile.State{}
		err = errors.Join(err, t.unseal("profile state "+row.Digest, row.State, states[row.Digest]))
	}
	return states, err
}

// SaveProfileState stores one, unless it is there.
func (t *Tx) SaveProfileState(digest string, state *profile.State) error {
	return t.exec(`INSERT INTO profile_states (digest, sealed_state, workspace) VALUES (?, ?, @workspace) ON CONFLICT DO NOTHING`, digest, t.seal("profile state "+digest, state))
}
