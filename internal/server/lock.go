package server

import (
	"fmt"

	"github.com/gofrs/flock"
)

// lock makes this the only server on a SQLite database: two would not hear of each other's changes.
// The lock ends with the process, so a crash leaves none. Backup and restore do not take it.
func (s Storage) lock() (unlock func(), err error) {
	if s.Database != "" {
		return func() {}, nil
	}
	if err := s.makeFolder(); err != nil {
		return nil, err
	}
	file := flock.New(s.path("server.lock"))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", s.Data, err)
	}
	if !locked {
		return nil, fmt.Errorf("another server is using the data folder %s; stop it, or give both a PostgreSQL --database", s.Data)
	}
	return func() { _ = file.Unlock() }, nil // If that fails, the end of the process unlocks it.
}
