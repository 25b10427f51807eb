package vault

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/db"
)

// errOvertaken tells that another replica has written a secret's row since it was read. That replica does the work.
var errOvertaken = errors.New("another replica has been faster")

// secret is what a workspace knows of one path that its units use.
type secret struct {
	Keys  map[string]*keyState `json:"keys,omitempty"`
	Plans []*raisedPlan        `json:"plans,omitempty"`
	// Blocked holds, by name, the units that could not take the latest values.
	Blocked map[string]blockedUnit `json:"blocked,omitempty"`

	path string
	// version and stored are those of its row. The version is 0 if there is none.
	version int64
	stored  string
}

// keyState is what is known of one reference.
type keyState struct {
	// Latest is the value that was last read, and Previous the one that was rolled out before it.
	Latest   string `json:"latest"`
	Previous string `json:"previous"`
	// OnTrial tells that Latest has not passed its waves.
	OnTrial   bool      `json:"onTrial,omitempty"`
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Error tells why the last poll could not read it.
	Error string `json:"error,omitempty"`
	// Units counts those that use it, Behind those of them that lack Latest, and Obstacle tells why one cannot get that.
	Units    int    `json:"units"`
	Behind   int    `json:"behind,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`
}

// released returns the value for a unit that begins to use the reference.
func (k *keyState) released() string {
	if k.OnTrial {
		return k.Previous
	}
	return k.Latest
}

// blockedUnit is not planned again while its fingerprint stays the same.
type blockedUnit struct {
	Fingerprint string `json:"fingerprint"`
	Reason      string `json:"reason"`
}

func newSecret(path string) *secret {
	return &secret{Keys: map[string]*keyState{}, Blocked: map[string]blockedUnit{}, path: path}
}

func place(tx *db.Tx, path string) string { return "vault " + tx.Workspace + " " + path }

// readSecrets returns some of the workspace's, by path.
func readSecrets(tx *db.Tx, condition string, args ...any) (map[string]*secret, error) {
	var rows []struct {
		Path    string
		Version int64
		State   db.Sealed
	}
	err := tx.Select(&rows, `SELECT path, version, sealed_state AS state FROM vault_secrets WHERE workspace = @workspace AND `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("read what is known of Vault: %w", err)
	}
	secrets := make(map[string]*secret, len(rows))
	for _, row := range rows {
		s := newSecret(row.Path)
		if err := tx.Unseal(place(tx, row.Path), row.State, s); err != nil {
			return nil, err
		}
		s.version, s.stored = row.Version, s.encode()
		secrets[row.Path] = s
	}
	return secrets, nil
}

// readSecret returns an empty one if there is no row.
func readSecret(tx *db.Tx, path string) (*secret, error) {
	found, err := readSecrets(tx, `path = ?`, path)
	if found[path] == nil {
		return newSecret(path), err
	}
	return found[path], nil
}

func (s *secret) encode() string {
	text, _ := json.Marshal(s) // It is plain data.
	return string(text)
}

func (s *secret) edited() bool { return s.encode() != s.stored }

// save writes its row, or deletes that if nothing is left. It fails with errOvertaken unless the row is as it was read.
func (s *secret) save(tx *db.Tx) (err error) {
	var written bool
	text := s.encode()
	sealed := tx.SealJSON(place(tx, s.path), []byte(text))
	switch {
	case len(s.Keys)+len(s.Plans) == 0:
		written, err = tx.Changed(`DELETE FROM vault_secrets WHERE workspace = @workspace AND path = ? AND version = ?`, s.path, s.version)
	case s.version == 0:
		written, err = tx.Changed(`
			INSERT INTO vault_secrets (path, sealed_state, version, workspace) VALUES (?, ?, 1, @workspace) ON CONFLICT DO NOTHING`, s.path, sealed)
	default:
		written, err = tx.Changed(`
			UPDATE vault_secrets SET sealed_state = ?, version = version + 1 WHERE workspace = @workspace AND path = ? AND version = ?`,
			sealed, s.path, s.version)
	}
	if err != nil {
		return fmt.Errorf("store what is known of %s: %w", s.path, err)
	}
	if !written {
		return errOvertaken
	}
	tx.AfterCommit(func() { s.version, s.stored = s.version+1, text })
	tx.Notify("workspace", tx.Workspace)
	return nil
}
