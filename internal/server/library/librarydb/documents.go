package librarydb

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Documents returns the add-ons, policies, profiles, Secrets and Git sources, by kind and name.
func Documents(tx *db.Tx) ([]v1.StoredDocument, error) { return documents(tx, `TRUE`) }

// Document returns one, or nil.
func Document(tx *db.Tx, ref v1.DocumentRef) (v1.StoredDocument, error) {
	found, err := documents(tx, `kind = ? AND name = ?`, ref.Kind, ref.Name)
	return plan.FindDocument(ref, found), err
}

// Policy returns a rollout policy, or nil.
func Policy(tx *db.Tx, name string) (*v1.PolicyDocument, error) {
	doc, err := Document(tx, v1.DocumentRef{Kind: v1.KindPolicy, Name: name})
	policy, _ := doc.(*v1.PolicyDocument)
	return policy, err
}

// Addon returns an add-on's document, or nil.
func Addon(tx *db.Tx, name string) (*v1.AddonDocument, error) {
	doc, err := Document(tx, v1.DocumentRef{Kind: v1.KindAddon, Name: name})
	addon, _ := doc.(*v1.AddonDocument)
	return addon, err
}

// RequireSource returns a Git source's document, and refuses a name that has none.
func RequireSource(tx *db.Tx, name string) (*v1.GitSourceDocument, error) {
	ref := v1.DocumentRef{Kind: v1.KindSource, Name: name}
	doc, err := Document(tx, ref)
	if err != nil {
		return nil, err
	}
	if doc == nil {
		return nil, NoDocument(ref)
	}
	return doc.(*v1.GitSourceDocument), nil
}

// Sources returns the Git sources, by name.
func Sources(tx *db.Tx) ([]*v1.GitSourceDocument, error) {
	found, err := documents(tx, `kind = ?`, v1.KindSource)
	return document.Only[*v1.GitSourceDocument](found), err
}

// Addons returns them all, by name.
func Addons(tx *db.Tx) ([]*v1.AddonDocument, error) {
	found, err := documents(tx, `kind = ?`, v1.KindAddon)
	return document.Only[*v1.AddonDocument](found), err
}

// NoDocument refuses a request for a document that does not exist.
func NoDocument(ref v1.DocumentRef) error {
	kind := string(ref.Kind)
	switch ref.Kind {
	case v1.KindPolicy:
		kind = "rollout policy"
	case v1.KindAddon:
		kind = "add-on"
	default:
	}
	return refusal.NotFound("no %s %q; see slipway get %s", kind, ref.Name, problem.Plural(string(ref.Kind)))
}

func documents(tx *db.Tx, condition string, args ...any) ([]v1.StoredDocument, error) {
	var rows []struct {
		Kind     v1.Kind
		Name     string
		Document db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT kind, name, sealed_document AS document FROM documents WHERE workspace = @workspace AND `+condition+` ORDER BY kind, name`, args...)
	if err != nil {
		return nil, fmt.Errorf("read the policies and profiles: %w", err)
	}
	found := make([]v1.StoredDocument, len(rows))
	for i, row := range rows {
		var stored document.AnyStored
		if err := tx.Unseal(v1.DocumentRef{Kind: row.Kind, Name: row.Name}.String(), row.Document, &stored); err != nil {
			return nil, err
		}
		found[i] = stored.StoredDocument
	}
	return found, nil
}

// SaveDocument creates or replaces one.
func SaveDocument(tx *db.Tx, doc v1.StoredDocument) error {
	ref := v1.RefOf(doc)
	err := tx.Exec(`
		INSERT INTO documents (kind, name, sealed_document, workspace) VALUES (?, ?, ?, @workspace)
		ON CONFLICT (kind, name, workspace) DO UPDATE SET sealed_document = excluded.sealed_document`, ref.Kind, ref.Name, tx.Seal(ref.String(), doc))
	return db.Wrap(err, "store %s", ref)
}

// DeleteDocument deletes one, and refuses one that does not exist.
func DeleteDocument(tx *db.Tx, ref v1.DocumentRef) error {
	found, err := tx.Changed(`DELETE FROM documents WHERE workspace = @workspace AND kind = ? AND name = ?`, ref.Kind, ref.Name)
	if err == nil && !found {
		return NoDocument(ref)
	}
	return db.Wrap(err, "delete %s", ref)
}

// ProfileStates returns all that clusters and plans may have of profiles, by digest.
func ProfileStates(tx *db.Tx) (map[string]*profile.State, error) {
	var rows []struct {
		Digest string
		State  db.Sealed
	}
	if err := tx.Select(&rows, `SELECT digest, sealed_state AS state FROM profile_states WHERE workspace = @workspace`); err != nil {
		return nil, fmt.Errorf("read the states of profiles: %w", err)
	}
	states := make(map[string]*profile.State, len(rows))
	for _, row := range rows {
		states[row.Digest] = &profile.State{}
		if err := tx.Unseal("profile state "+row.Digest, row.State, states[row.Digest]); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// SaveProfileStates stores those that are not stored yet.
func SaveProfileStates(tx *db.Tx, states map[string]*profile.State) error {
	var rows [][]any
	for digest, state := range states {
		rows = append(rows, []any{digest, tx.Seal("profile state "+digest, state)})
	}
	err := tx.ExecEach(`INSERT INTO profile_states (digest, sealed_state, workspace) VALUES (?, ?, @workspace) ON CONFLICT DO NOTHING`, rows)
	return db.Wrap(err, "store the states of profiles")
}
