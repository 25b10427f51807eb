package db_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestADatabaseFromANewerReleaseIsRefusedUntouched(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		f.Do(dbtest.Exec(`DELETE FROM installation`), dbtest.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))
		_, err := db.Open(f.Context(), db.Config{Location: f.Location, Box: f.Box})
		if err == nil || !strings.Contains(err.Error(), "run a newer Slipway") || f.Count("installation") != 0 {
			f.Errorf("got %v", err)
		}
	})
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		var heard []db.Notice
		f.Subscribe(func(notices []db.Notice) { heard = append(heard, notices...) })
		_ = f.Try("w", func(tx *db.Tx) error {
			tx.AfterCommit(func() { f.Error("it has committed") })
			f.OK(audit.Record(tx, "create", "cluster", "a"))
			return errors.New("stop")
		})
		if f.Count("audit") != 0 || heard != nil {
			f.Errorf("%d entries are stored, and %v was heard", f.Count("audit"), heard)
		}
	})
}

func TestATransactionRequiresItsRight(t *testing.T) {
	t.Parallel()
	f := dbtest.SQLite(t)
	viewer := auth.WithCaller(t.Context(), auth.Caller{Name: "ada", Workspace: "w", Roles: []v1.Role{v1.RoleViewer}})
	run := func(*db.Tx) error { return errors.New("it has run") }
	for i, err := range []error{
		f.Read(t.Context(), auth.Read, run), f.Peek(t.Context(), auth.Read, run),
		f.Write(viewer, auth.Change, run), f.WriteChunk(viewer, auth.Change, run), f.WriteShared(viewer, auth.Change, run), f.WriteAlone(viewer, run),
	} {
		if !errors.Is(err, refusal.ErrForbidden) {
			t.Errorf("%d: got %v", i, err)
		}
	}
}

func TestTheWritersOfAWorkspaceTakeTurnsAndReadersHaveASnapshot(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		raise := func(tx *db.Tx) error { return tx.Exec(`UPDATE installation SET epoch = ?`, must(db.Epoch(tx))+1) }
		f.OK(f.Read(f.In("w"), auth.Read, func(tx *db.Tx) error {
			before := must(db.Epoch(tx))
			var writers sync.WaitGroup
			for _, replica := range []dbtest.Fixture{f, f.At(f.Location)} {
				for range 20 {
					writers.Go(func() { _ = replica.Try("w", raise) })
				}
			}
			writers.Wait()
			if must(db.Epoch(tx)) != before {
				f.Error("a reader has seen a later write")
			}
			return nil
		}))
		if f.Count("installation WHERE epoch = 41") != 1 {
			f.Error("a write is lost")
		}
	})
}

func TestOnPostgreSQLNoWorkspaceWaitsForAnother(t *testing.T) {
	t.Parallel()
	first := dbtest.Open(t, lab.PostgresURL(t), seal.NewKey())
	second := first.At(first.Location)
	record := func(tx *db.Tx) error { return audit.Record(tx, "create", "cluster", "a") }
	first.OK(first.Try("busy", func(tx *db.Tx) error {
		first.OK(record(tx))
		// These would never end if they waited for this transaction.
		first.OK(first.Try("other", record))
		return second.Try("other", record)
	}))
	if entries := first.Count("audit"); entries != 3 {
		t.Errorf("%d entries are stored", entries)
	}
}

func TestSearchTextIsText(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		for _, name := range []string{"100%", "a_b", "axb", `c\`, "it's", "? $1 @workspace IN (@list)"} {
			f.Do(func(tx *db.Tx) error { return audit.Record(tx, "create", "cluster", name) })
		}
		log := audit.Service{DB: f.DB, Mask: func(*db.Tx, []v1.AuditEntry) error { return nil }}
		for _, text := range []string{"%", "A_B", `\`, "'", "? $1 @workspace"} {
			if found := must(log.Search(f.In(auth.DefaultWorkspace), false, v1.AuditSearch{Text: text}, v1.Page{})); len(found.Items) != 1 {
				f.Errorf("%q finds %v", text, found)
			}
		}
	})
}

// A table or a sealed column that Tables does not know would be left out of backups, or stay under an old key.
func TestEveryTableAndSealedColumnIsListed(t *testing.T) {
	t.Parallel()
	var stored, listed []string
	dbtest.SQLite(t).Do(func(tx *db.Tx) error {
		return tx.Select(&stored, `
			WITH own AS (SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'river%' AND name NOT LIKE 'goose%' AND name NOT LIKE 'sqlite%')
			SELECT name FROM own UNION SELECT own.name || '.' || c.name FROM own, pragma_table_info(own.name) c WHERE c.name LIKE 'sealed%'`)
	})
	for _, table := range db.Tables() {
		listed = append(listed, table.Name)
		for column := range table.Sealed {
			listed = append(listed, table.Name+"."+column)
		}
	}
	slices.Sort(listed)
	if !slices.Equal(stored, listed) {
		t.Errorf("stored %v\nlisted %v", stored, listed)
	}
}

func TestReplicasHearEachOtherAlsoAfterALostConnection(t *testing.T) {
	t.Parallel()
	first := dbtest.Open(t, lab.PostgresURL(t), seal.NewKey())
	second, heard := first.At(first.Location), make(chan db.Notice, 2000)
	second.Subscribe(func(notices []db.Notice) {
		for _, notice := range notices {
			heard <- notice
		}
	})
	listen(second)
	for range 2 {
		if notice := <-heard; notice != (db.Notice{}) {
			t.Fatalf("a new connection begins with %v", notice)
		}
		first.Do(func(tx *db.Tx) error {
			for i := range 1000 { // More than one NOTIFY holds.
				tx.Notify("cluster", fmt.Sprint("a\n", i))
			}
			return nil
		})
		for i := range 1000 {
			if notice := <-heard; notice != (db.Notice{Workspace: auth.DefaultWorkspace, Kind: "cluster", Name: fmt.Sprint("a\n", i)}) {
				t.Fatalf("got %v", notice)
			}
		}
		first.Do(dbtest.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE 'listen%'`))
	}
}

func listen(f dbtest.Fixture) {
	var listener sync.WaitGroup
	listener.Go(func() { f.Listen(f.Context(), func(error) {}) })
	f.Cleanup(listener.Wait)
}

func TestADatabasesPasswordIsInNoError(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"postgres://u:hunter2@127.0.0.1:port/db", strings.Replace(lab.PostgresURL(t), "slipway@", "nobody:hunter2@", 1)} {
		if _, err := db.Open(t.Context(), db.Config{Location: url}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
