package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is an open store, and what opens it again.
type fixture struct {
	*testing.T
	*Store
	location string
}

// onBoth runs a test on each kind of database.
func onBoth(t *testing.T, test func(fixture)) {
	for name, location := range map[string]func(*testing.T) string{
		"SQLite":     func(t *testing.T) string { return filepath.Join(t.TempDir(), "an odd name?#%.db") },
		"PostgreSQL": lab.PostgresURL,
	} {
		t.Run(name, func(t *testing.T) {
			test(fixture{t, &Store{box: must(seal.New(seal.NewKey()))}, location(t)}.another())
		})
	}
}

func (f fixture) another() fixture {
	f.Store = must(Open(f.Context(), f.location, f.box))
	f.Cleanup(func() { _ = f.Close() })
	return f
}

func (f fixture) write(workspace string, run func(*Tx) error) error {
	return f.Write(f.Context(), Scope{workspace, time.Now()}, run)
}

func (f fixture) count(table string) (n int) {
	if err := f.readers.GetContext(f.Context(), &n, `SELECT COUNT(*) FROM `+table); err != nil {
		f.Fatal(err)
	}
	return n
}

func reserve(cluster string) func(*Tx) error {
	return func(tx *Tx) error {
		free, err := tx.Reserve(cluster, inventory.Claim{Kind: inventory.RecordClaim, Scope: "machines", Name: "m'1? $1 @workspace", Exclusive: true})
		if err == nil && !free {
			return errors.New("taken")
		}
		return err
	}
}

func TestADatabaseFromANewerReleaseIsRefusedUntouched(t *testing.T) {
	onBoth(t, func(f fixture) {
		must(f.writer.ExecContext(f.Context(), `DELETE FROM installation; INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))
		if _, err := Open(f.Context(), f.location, f.box); err == nil || !strings.Contains(err.Error(), "run a newer Slipway") || f.count("installation") != 0 {
			f.Errorf("got %v", err)
		}
	})
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	onBoth(t, func(f fixture) {
		var heard []Notice
		f.Hear(func(notices []Notice) { heard = append(heard, notices...) })
		_ = f.write("w", func(tx *Tx) error {
			tx.Notify("cluster", "a")
			return errors.Join(reserve("a")(tx), tx.Audit(v1.AuditEntry{}), errors.New("stop"))
		})
		got := fmt.Sprint(f.write("w", reserve("b")), f.write("w", reserve("b")), f.write("w", reserve("a")), f.write("other", reserve("a")), f.count("audit"), heard)
		if got != "<nil> <nil> taken <nil> 0 []" {
			f.Errorf("got %s", got)
		}
	})
}

func TestWritersTakeTurnsAndReadersHaveASnapshot(t *testing.T) {
	onBoth(t, func(f fixture) {
		raise := func(tx *Tx) error { return tx.exec(`UPDATE installation SET epoch = ?`, must(tx.Epoch())+1) }
		err := f.Read(f.Context(), Scope{}, func(tx *Tx) error {
			before := must(tx.Epoch())
			var writers sync.WaitGroup
			for _, replica := range []fixture{f, f.another()} {
				for range 20 {
					writers.Go(func() { _ = replica.write("", raise) })
				}
			}
			if writers.Wait(); must(tx.Epoch()) != before {
				f.Error("a reader has seen a later write")
			}
			return nil
		})
		if err != nil || f.count("installation WHERE epoch = 41") != 1 {
			f.Errorf("a write is lost: %v", err)
		}
	})
}

func TestOneSmallWritesFailureIsItsOwn(t *testing.T) {
	onBoth(t, func(f fixture) {
		errs := make([]error, 50)
		var writers sync.WaitGroup
		for i := range errs {
			writers.Go(func() {
				errs[i] = f.WriteSmall(Scope{Workspace: fmt.Sprint(i)}, func(tx *Tx) error {
					if err := reserve("a")(tx); err != nil || i%10 != 0 {
						return err
					}
					return tx.exec(`INSERT INTO nowhere VALUES (1)`)
				})
			})
		}
		writers.Wait()
		if failed := len(slices.DeleteFunc(errs, func(err error) bool { return err == nil })); failed != 5 || f.count("claims") != 45 {
			f.Errorf("%d have failed, and %d are stored", failed, f.count("claims"))
		}
	})
}

func TestSearchTextIsText(t *testing.T) {
	onBoth(t, func(f fixture) {
		err := f.write("w", func(tx *Tx) error {
			for _, name := range []string{"100%", "a_b", "axb", `c\`, "it's"} {
				_ = tx.Audit(v1.AuditEntry{Workspace: "w", Name: name})
			}
			for _, text := range []string{"%", "A_B", `\`, "'"} {
				if found := must(tx.AuditLog("w", v1.AuditSearch{Text: text}, 0, 10)); len(found) != 1 {
					f.Errorf("%q finds %v", text, found)
				}
			}
			return nil
		})
		if err != nil {
			f.Error(err)
		}
	})
}

// A table or a sealed column that tables does not know would be left out of backups, or stay under an old key.
func TestEveryTableAndSealedColumnIsListed(t *testing.T) {
	f := fixture{t, &Store{box: must(seal.New(seal.NewKey()))}, filepath.Join(t.TempDir(), "db")}.another()
	var stored, listed []string
	err := f.readers.SelectContext(t.Context(), &stored, `
		WITH own AS (SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'river%' AND name NOT LIKE 'goose%' AND name NOT LIKE 'sqlite%')
		SELECT name FROM own UNION SELECT own.name || '.' || c.name FROM own, pragma_table_info(own.name) c WHERE c.name LIKE 'sealed%'`)
	for _, table := range tables() {
		listed = append(listed, table.name)
		for column := range table.sealed {
			listed = append(listed, table.name+"."+column)
		}
	}
	if slices.Sort(listed); err != nil || !slices.Equal(stored, listed) {
		t.Errorf("%v\nstored %v\nlisted %v", err, stored, listed)
	}
}

func TestReplicasHearEachOtherAlsoAfterALostConnection(t *testing.T) {
	first := fixture{t, &Store{box: must(seal.New(seal.NewKey()))}, lab.PostgresURL(t)}.another()
	second, heard := first.another(), make(chan Notice, 2000)
	second.Hear(func(notices []Notice) {
		for _, notice := range notices {
			heard <- notice
		}
	})
	ctx, stop := context.WithCancel(t.Context())
	var listening sync.WaitGroup
	defer listening.Wait()
	defer stop()
	listening.Go(func() { second.Listen(ctx, func(error) {}) })
	for range 2 {
		if notice := <-heard; notice != (Notice{}) {
			t.Fatalf("a new connection begins with %v", notice)
		}
		_ = first.write("w", func(tx *Tx) error {
			for i := range 1000 { // More than one NOTIFY holds.
				tx.Notify("cluster", fmt.Sprint("a\n", i))
			}
			return nil
		})
		for i := range 1000 {
			if notice := <-heard; notice != (Notice{"w", "cluster", fmt.Sprint("a\n", i)}) {
				t.Fatalf("got %v", notice)
			}
		}
		must(first.writer.ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query ILIKE 'listen%'`))
	}
}

func TestADatabasesPasswordIsInNoError(t *testing.T) {
	for _, url := range []string{"postgres://u:hunter2@127.0.0.1:port/db", strings.Replace(lab.PostgresURL(t), "slipway@", "nobody:hunter2@", 1)} {
		if _, err := Open(t.Context(), url, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
