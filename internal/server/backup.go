package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/backup"
)

// Backup writes the database, which may be in use, to a file.
func (s Storage) Backup(ctx context.Context, file string) error {
	if err := s.check(); err != nil {
		return err
	}
	return backup.Write(ctx, s.location(), file)
}

// Restored is the outcome of a restore.
type Restored = backup.Restored

// Restore makes the database, which may be in use, what a backup has.
func (s Storage) Restore(ctx context.Context, file string, replace bool) (Restored, error) {
	if err := s.check(); err != nil {
		return Restored{}, err
	}
	box, err := s.box()
	if err != nil {
		return Restored{}, err
	}
	if err := s.makeFolder(); err != nil {
		return Restored{}, err
	}
	restored, err := backup.Restore(ctx, file, s.location(), box, replace)
	switch {
	case errors.Is(err, backup.ErrNotEmpty):
		return restored, fmt.Errorf("%w; pass --replace to lose all but its audit log, tokens, roles and OpenTofu states", err)
	case errors.Is(err, seal.ErrWrongKey):
		return restored, fmt.Errorf("%w; %s must have the backup's key, and that of the database if it has been used", err, s.keyName())
	}
	return restored, err
}

// BackupTo is Backup for a stream, as out of a pod.
func (s Storage) BackupTo(ctx context.Context, w io.Writer) error {
	return withScratch(func(scratch *os.File) error {
		if err := s.Backup(ctx, scratch.Name()); err != nil {
			return err
		}
		written, err := os.Open(scratch.Name()) // It has taken the empty one's place.
		if err != nil {
			return err
		}
		_, err = io.Copy(w, written)
		return errors.Join(err, written.Close())
	})
}

// RestoreFrom is Restore for a stream.
func (s Storage) RestoreFrom(ctx context.Context, r io.Reader, replace bool) (restored Restored, err error) {
	err = withScratch(func(scratch *os.File) (err error) {
		if size, err := io.Copy(scratch, r); err != nil || size == 0 {
			return cmp.Or(err, errors.New("the input is empty; through kubectl exec, pass -i"))
		}
		restored, err = s.Restore(ctx, scratch.Name(), replace)
		return err
	})
	return restored, err
}

// withScratch lends a temporary file, as SQLite reads and writes no streams.
func withScratch(use func(*os.File) error) error {
	scratch, err := os.CreateTemp("", "slipway-*.backup")
	if err != nil {
		return err
	}
	return errors.Join(use(scratch), scratch.Close(), os.Remove(scratch.Name()))
}
