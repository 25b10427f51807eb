package backup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct{ dbtest.Fixture }

func onBoth(t *testing.T, test func(fixture)) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) { test(fixture{f}) })
}

func onSQLite(t *testing.T) fixture {
	t.Parallel()
	return fixture{dbtest.SQLite(t)}
}

func (f fixture) backup() string {
	file := filepath.Join(f.TempDir(), "backup")
	f.OK(Write(f.Context(), f.Location, file))
	return file
}

func (f fixture) restore(file string) error {
	_, err := Restore(f.Context(), file, f.Location, f.Box, true)
	return err
}

// pruneAll prunes all that has ended.
func (f fixture) pruneAll() {
	f.OK((&maintenance.Service{DB: f.DB}).Prune(f.In(auth.Everywhere), -time.Hour))
}

// createCluster stores one that has the same ID and name, unless it exists.
func createCluster(id string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		must(tx.Changed(`INSERT INTO clusters (id, name) VALUES (?, ?) ON CONFLICT DO NOTHING`, id, id))
		return tx.Exec(`
			INSERT INTO units (id, cluster_id, name, epoch, number, plan, revision, template, template_version, released_at, has_grants)
			VALUES (?, ?, ?, 1, 1, '', '', 't', 1, 0, FALSE) ON CONFLICT DO NOTHING`, id, id, id)
	}
}

func createAgentToken(id string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		_, err := access.NewAgentToken(tx, &clusterdb.Row{ID: id, Name: id, Workspace: tx.Workspace})
		return err
	}
}

func reserve(cluster string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		obstacle, err := claims.Replace(tx, cluster, []inventory.Claim{{Kind: inventory.RecordClaim, Scope: "machines", Name: "m1", Exclusive: true}})
		if obstacle != "" {
			return errors.New(obstacle)
		}
		return err
	}
}
