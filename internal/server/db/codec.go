package db

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Codec encrypts what is stored. It needs no transaction, so large values can be sealed before a lock is taken.
type Codec struct {
	Box *seal.Box
	key atomic.Pointer[revision.Key]
}

// Key makes the digests that name revisions and unique values.
func (c *Codec) Key() revision.Key { return *c.key.Load() }

// Sealed is an encrypted column. The zero value is NULL. If sealing has failed, so does the statement that stores it.
type Sealed struct {
	bytes []byte
	err   error
}

// Value implements driver.Valuer.
func (s Sealed) Value() (driver.Value, error) {
	if s.bytes == nil {
		return nil, s.err
	}
	return s.bytes, nil
}

// Scan implements sql.Scanner.
func (s *Sealed) Scan(column any) error {
	content, _ := column.([]byte) // Otherwise it is NULL.
	s.bytes = bytes.Clone(content)
	return nil
}

// IsNull reports whether there is no value.
func (s Sealed) IsNull() bool { return s.bytes == nil }

// Fingerprint differs between any two sealings, even of the same value.
func (s Sealed) Fingerprint() [sha256.Size]byte { return sha256.Sum256(s.bytes) }

// Seal encrypts a value as JSON. It opens only at the same place, which Tables must be able to work out from the row.
func (c *Codec) Seal(place string, value any) Sealed {
	text, err := json.Marshal(value)
	if err != nil {
		return Sealed{err: fmt.Errorf("encode %s: %w", place, err)}
	}
	return c.SealJSON(place, text)
}

// SealJSON is Seal for a value that has been encoded.
func (c *Codec) SealJSON(place string, text []byte) Sealed {
	return Sealed{bytes: c.Box.Seal(place, text)}
}

// Unseal is the reverse of Seal. It leaves into alone if the column is NULL.
func (c *Codec) Unseal(place string, column Sealed, into any) error {
	if column.IsNull() {
		return column.err
	}
	text, err := c.Box.Open(place, column.bytes)
	if err != nil {
		return err
	}
	return Wrap(json.Unmarshal(text, into), "decode %s", place)
}

// Time is a column of milliseconds since 1970. NULL is the zero time.
type Time struct{ time.Time }

// At returns a time as a query's argument.
func At(t time.Time) Time { return Time{t} }

// Scan implements sql.Scanner.
func (t *Time) Scan(column any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(column)
	if milliseconds.Valid {
		t.Time = time.UnixMilli(milliseconds.Int64).UTC()
	}
	return err
}

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) {
	if t.IsZero() {
		return nil, nil
	}
	return t.UnixMilli(), nil
}
