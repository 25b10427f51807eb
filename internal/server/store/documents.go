package store

import (
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Documents returns the policies, profiles and Secrets, by kind and name.
func (t *Tx) Documents() ([]v1.StoredDocument, error) {
	var rows []struct {
		v1.DocumentRef
		Document []byte
	}
	err := t.list(&rows, `SELECT kind, name, sealed_document AS document FROM documents WHERE workspace = @workspace ORDER BY kind, name`)
	documents := make([]v1.StoredDocument, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		var stored document.AnyStored
		err = t.unseal(rows[i].String(), rows[i].Document, &stored)
		documents[i] = stored.StoredDocument
	}
	return documents, err
}

// SaveDocument creates or replaces one.
func (t *Tx) SaveDocument(doc v1.StoredDocument) error {
	ref := v1.RefOf(doc)
	return t.exec(`
		INSERT INTO documents (kind, name, sealed_document, workspace) VALUES (?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE SET sealed_document = excluded.sealed_document`, ref.Kind, ref.Name, t.seal(ref.String(), doc))
}

// DeleteDocument deletes one, and reports whether it was there.
func (t *Tx) DeleteDocument(ref v1.DocumentRef) (bool, error) {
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
