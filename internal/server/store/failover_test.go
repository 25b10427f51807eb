package store

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/test/lab"
)

func at(t *testing.T, location string) fixture {
	return fixture{t, &Store{box: must(seal.New(seal.NewKey()))}, location}.another()
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("%s has not happened", what)
		}
	}
}

// listening returns a condition: that a notice of another store's has been heard.
func (f fixture) listening() func(from fixture) bool {
	var heard sync.Map
	f.Hear(func(notices []Notice) {
		for _, notice := range notices {
			heard.Store(notice.Name, true)
		}
	})
	ctx, stop := context.WithCancel(f.Context())
	var listener sync.WaitGroup
	listener.Go(func() { f.Listen(ctx, func(error) {}) })
	f.Cleanup(listener.Wait)
	f.Cleanup(stop)
	return func(from fixture) bool {
		f.ok(from.write("w", func(tx *Tx) error {
			tx.Notify("cluster", from.location)
			return nil
		}))
		_, ok := heard.Load(from.location)
		return ok
	}
}

func TestWritesReadsAndNoticesFollowAFailover(t *testing.T) {
	ctx := t.Context()
	old := must(lab.StartPostgres(ctx, "fsync=off"))
	t.Cleanup(func() { _ = old.Stop() })
	direct := at(t, must(old.NewDatabase(ctx)))
	next := must(old.StartStandby(ctx))
	t.Cleanup(func() { _ = next.Stop() })
	through := func(hosts string) fixture {
		return fixture{t, direct.Store, strings.Replace(direct.location, old.Address(), hosts, 1)}
	}
	direct.ok(Backup(ctx, through(next.Address()).location, filepath.Join(t.TempDir(), "from the standby")))
	writing, idle := through(old.Address()+","+next.Address()).another(), through(old.Address()+","+next.Address()).another()
	hears := writing.listening()
	writing.eventually("a notice", func() bool { return hears(direct) })

	direct.ok(old.Exec(ctx, "ALTER SYSTEM SET default_transaction_read_only = on"))
	direct.ok(old.Exec(ctx, "SELECT pg_reload_conf()"))
	idle.eventually("an outage", func() bool { return Outage(idle.Writable(ctx)) == "the database is read-only" })
	direct.ok(next.Exec(ctx, "SELECT pg_promote()"))

	writing.eventually("a write", func() bool { return writing.write("w", reserve("a")) == nil })
	idle.ok(idle.Writable(ctx))
	if writing.count("claims") != 1 || idle.count("claims") != 1 {
		t.Error("reads still go to the old primary")
	}
	promoted := through(next.Address()).another()
	writing.eventually("a notice from the new primary", func() bool { return hears(promoted) })
}

func TestReplicasWorkThroughPgBouncer(t *testing.T) {
	first := at(t, lab.PooledURL(t))
	second := first.another()
	hears := second.listening()
	second.eventually("a notice", func() bool { return hears(first) })
	first.ok(first.write("w", func(tx *Tx) error {
		var timeout string
		first.ok(tx.get(&timeout, `SHOW idle_in_transaction_session_timeout`))
		if timeout != "30s" {
			t.Errorf("a lost replica would keep the write lock for %q", timeout)
		}
		return tx.ScheduleStep("plan", tx.Now)
	}))
	first.ok(first.Writable(t.Context()))
	file := filepath.Join(t.TempDir(), "backup")
	first.ok(Backup(t.Context(), first.location, file))
	must(Restore(t.Context(), file, first.location, first.box, true))
}
