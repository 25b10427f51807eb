package db_test

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/backup"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/test/lab"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s has not happened", what)
		}
	}
}

// listening returns a condition: that a notice of another replica's has been heard.
func listening(f dbtest.Fixture) func(from dbtest.Fixture) bool {
	var heard sync.Map
	f.Subscribe(func(notices []db.Notice) {
		for _, notice := range notices {
			heard.Store(notice.Name, true)
		}
	})
	listen(f)
	return func(from dbtest.Fixture) bool {
		from.Do(func(tx *db.Tx) error {
			tx.Notify("cluster", from.Location)
			return nil
		})
		_, ok := heard.Load(from.Location)
		return ok
	}
}

func TestWritesReadsAndNoticesFollowAFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	old := must(lab.StartPostgres(ctx, "fsync=off"))
	t.Cleanup(func() { _ = old.Stop() })
	direct := dbtest.Open(t, must(old.NewDatabase(ctx)), seal.NewKey())
	next := must(old.StartStandby(ctx))
	t.Cleanup(func() { _ = next.Stop() })
	through := func(hosts ...string) string {
		return strings.Replace(direct.Location, old.Address(), strings.Join(hosts, ","), 1)
	}
	direct.OK(backup.Write(ctx, through(next.Address()), filepath.Join(t.TempDir(), "from the standby")))
	writing, idle := direct.At(through(old.Address(), next.Address())), direct.At(through(old.Address(), next.Address()))
	hears := listening(writing)
	eventually(t, "a notice", func() bool { return hears(direct) })

	direct.OK(old.Exec(ctx, "ALTER SYSTEM SET default_transaction_read_only = on"))
	direct.OK(old.Exec(ctx, "SELECT pg_reload_conf()"))
	eventually(t, "an outage", func() bool { return db.Outage(idle.Writable(ctx)) == "the database is read-only" })
	direct.OK(next.Exec(ctx, "SELECT pg_promote()"))
	eventually(t, "a write", func() bool { return writing.Try("w", dbtest.Exec(`UPDATE installation SET epoch = 2`)) == nil })
	idle.OK(idle.Writable(ctx))
	if writing.Count("installation WHERE epoch = 2") != 1 || idle.Count("installation WHERE epoch = 2") != 1 {
		t.Error("reads still go to the old primary")
	}
	promoted := direct.At(through(next.Address()))
	eventually(t, "a notice from the new primary", func() bool { return hears(promoted) })
}

func TestReplicasWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	first := dbtest.Open(t, lab.PooledURL(t), seal.NewKey())
	hears := listening(first.At(first.Location))
	eventually(t, "a notice", func() bool { return hears(first) })
	first.Do(func(tx *db.Tx) error {
		var timeout string
		first.OK(tx.Get(&timeout, `SHOW idle_in_transaction_session_timeout`))
		if timeout != "30s" {
			t.Errorf("a lost replica would keep the write lock for %q", timeout)
		}
		first.OK(audit.Record(tx, "create", "cluster", "a"))
		return tx.Enqueue(rolloutdb.StepJob{Rollout: "plan"}, tx.Now)
	})
	first.OK(first.Writable(t.Context()))
	file := filepath.Join(t.TempDir(), "backup")
	first.OK(backup.Write(t.Context(), first.Location, file))
	must(backup.Restore(t.Context(), file, first.Location, first.Box, true))
}
