package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/jmoiron/sqlx"

	"github.com/slipway-fleet/slipway/internal/server/db"
)

// A backup ends with checksumLabel and the SHA-256 of what is before that. SQLite reads no further than its last page.
const checksumLabel = "slipway sha256 "

// appendChecksum finishes a backup.
func appendChecksum(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if _, err := file.Write(hash.Sum([]byte(checksumLabel))); err != nil {
		return err
	}
	return file.Sync()
}

// verifyChecksum accepts a file that has none, as the backups of earlier releases do.
func verifyChecksum(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	trailer := make([]byte, len(checksumLabel)+sha256.Size)
	size := info.Size() - int64(len(trailer))
	if size < 0 {
		return errors.New("it is too short")
	}
	if _, err := file.ReadAt(trailer, size); err != nil {
		return err
	}
	want, found := bytes.CutPrefix(trailer, []byte(checksumLabel))
	if !found {
		return nil
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, size); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errors.New("it does not match its checksum")
	}
	return nil
}

// verifyFile checks what can be checked of a backup without the key.
func verifyFile(ctx context.Context, path string, connection *sqlx.DB) error {
	if err := verifyChecksum(path); err != nil {
		return err
	}
	var finding string
	if err := connection.GetContext(ctx, &finding, `PRAGMA integrity_check(1)`); err != nil {
		return err
	}
	if finding != "ok" {
		return errors.New(finding)
	}
	return connection.GetContext(ctx, new(int64), `SELECT epoch FROM installation`)
}

// verifySealed opens every sealed value, and fails at the first that does not open.
func verifySealed(tx *db.Tx) error {
	for _, table := range db.Tables() {
		if err := eachUnreadable(tx, table, func(_ []any, cause error) error { return cause }); err != nil {
			return fmt.Errorf("table %s: %w", table.Name, err)
		}
	}
	return nil
}

// eachUnreadable visits the key of a row for each of its sealed values that does not open.
func eachUnreadable(tx *db.Tx, table db.Table, visit func(key []any, cause error) error) error {
	for column := range table.Sealed {
		err := tx.Each(table.SelectSealed(column)+` WHERE `+column+` IS NOT NULL`, nil, func(row db.Row) error {
			if _, err := tx.Box.Open(row.Text("place"), row.Bytes("sealed")); err != nil {
				return visit(row.Values[2:], err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
