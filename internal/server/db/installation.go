package db

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// digestKeyPlace is where the digest key is sealed.
const digestKeyPlace = "the database"

// initialize gives a new database its epoch and its digest key, and checks the encryption keys of an old one.
func initialize(tx *Tx) error {
	key := make([]byte, 32)
	rand.Read(key)
	if err := tx.Exec(`INSERT INTO installation VALUES (1, 1, ?) ON CONFLICT DO NOTHING`, tx.Box.Seal(digestKeyPlace, key)); err != nil {
		return fmt.Errorf("store the digest key: %w", err)
	}
	if err := tx.ResetAuditIDs(); err != nil {
		return err
	}
	return checkKeys(tx)
}

// checkKeys leaves a secret under each key that has ever been the first, and opens them all.
// So a key that is dropped in the middle of a rotation stops the start too.
func checkKeys(tx *Tx) error {
	var rows []struct {
		Name  string
		Value []byte
	}
	if err := tx.Select(&rows, `SELECT name, sealed_value AS value FROM secrets`); err != nil {
		return fmt.Errorf("read the server's secrets: %w", err)
	}
	hasCurrent := false
	for _, row := range rows {
		if _, err := tx.Box.Open("secret "+row.Name, row.Value); err != nil {
			return err
		}
		hasCurrent = hasCurrent || tx.Box.Current(row.Value)
	}
	if hasCurrent {
		return nil
	}
	return SaveSecret(tx, "proof "+rand.Text(), []byte("of a key"))
}

// RefreshKey reads the digest key, which a restore may have replaced. That also proves that the encryption key is the right one.
func (d *DB) RefreshKey(ctx context.Context) error {
	var sealed []byte
	if err := d.readers.GetContext(ctx, &sealed, `SELECT sealed_digest_key FROM installation`); err != nil {
		return fmt.Errorf("read the digest key: %w", err)
	}
	key, err := d.Box.Open(digestKeyPlace, sealed)
	if err != nil {
		return err
	}
	d.key.Store(new(revision.Key(key)))
	return nil
}

// Epoch returns the number that a restore from backup raises.
func Epoch(tx *Tx) (int64, error) {
	var epoch int64
	err := tx.Get(&epoch, `SELECT epoch FROM installation`)
	return epoch, Wrap(err, "read the epoch")
}

// Secret returns what all replicas share under a name, or ErrNotFound.
func Secret(tx *Tx, name string) ([]byte, error) {
	var sealed []byte
	if err := tx.Get(&sealed, `SELECT sealed_value FROM secrets WHERE name = ?`, name); err != nil {
		return nil, fmt.Errorf("read the secret %s: %w", name, err)
	}
	return tx.Box.Open("secret "+name, sealed)
}

// SaveSecret stores one that is new.
func SaveSecret(tx *Tx, name string, value []byte) error {
	err := tx.Exec(`INSERT INTO secrets VALUES (?, ?)`, name, tx.Box.Seal("secret "+name, value))
	return Wrap(err, "store the secret %s", name)
}
