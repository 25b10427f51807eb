// Package dbtest opens real databases for tests. A package that uses it needs lab.WithDatabases in its TestMain.
package dbtest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/test/lab"
)

// Fixture is an open database, and what opens it again. Its methods fail the test on an error, unless they return one.
type Fixture struct {
	*testing.T
	*db.DB
	Location string
}

// OnBoth runs a test on each kind of database.
func OnBoth(t *testing.T, test func(Fixture)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		test(SQLite(t))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		test(Open(t, lab.PostgresURL(t), seal.NewKey()))
	})
}

// SQLite opens a new file.
func SQLite(t *testing.T) Fixture {
	return Open(t, filepath.Join(t.TempDir(), "an odd name?#%.db"), seal.NewKey())
}

// Open opens a database with some keys.
func Open(t *testing.T, location, keys string) Fixture {
	box, err := seal.New(keys)
	if err != nil {
		t.Fatal(err)
	}
	return open(t, location, box)
}

func open(t *testing.T, location string, box *seal.Box) Fixture {
	database, err := db.Open(t.Context(), db.Config{Location: location, Box: box})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() }) // The test may have closed it.
	return Fixture{t, database, location}
}

// At opens a database with the same keys. At the same location, that is another replica.
func (f Fixture) At(location string) Fixture { return open(f.T, location, f.Box) }

// In returns the context of the server at work in a workspace.
func (f Fixture) In(workspace string) context.Context { return auth.AsServer(f.Context(), workspace) }

// OK fails the test on an error.
func (f Fixture) OK(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Try runs one transaction in a workspace.
func (f Fixture) Try(workspace string, run func(*db.Tx) error) error {
	return f.Write(f.In(workspace), auth.GlobalAdmin, run)
}

// Do runs a transaction for each step, in the default workspace.
func (f Fixture) Do(steps ...func(*db.Tx) error) {
	f.Helper()
	for _, step := range steps {
		f.OK(f.Try(auth.DefaultWorkspace, step))
	}
}

// Exec returns a step that runs a statement.
func Exec(query string, args ...any) func(*db.Tx) error {
	return func(tx *db.Tx) error { return tx.Exec(query, args...) }
}

// Count counts the rows of what follows FROM.
func (f Fixture) Count(from string) (rows int) {
	f.Helper()
	f.OK(f.Peek(f.In(auth.DefaultWorkspace), auth.Read, func(tx *db.Tx) error { return tx.Get(&rows, `SELECT COUNT(*) FROM `+from) }))
	return rows
}
