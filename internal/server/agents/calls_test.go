package agents

import (
	"errors"
	"os"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func TestARefusedAgentDoesNotFailItsBatch(t *testing.T) {
	dbtest.OnBoth(t, func(f dbtest.Fixture) {
		for _, id := range []string{"a", "b", "bound"} {
			f.Do(dbtest.Exec(`INSERT INTO clusters (id, name) VALUES (?, ?)`, id, id), dbtest.Exec(`
				INSERT INTO units (id, cluster_id, name, epoch, number, plan, revision, template, template_version, released_at, has_grants)
				VALUES (?, ?, ?, 1, 1, '', '', 't', 1, 0, FALSE)`, id, id, id))
		}
		f.Do(dbtest.Exec(`UPDATE clusters SET site = 'elsewhere' WHERE id = 'bound'`))
		var calls []call
		for _, id := range []string{"a", "deleted", "bound", "b"} {
			calls = append(calls, call{caller: auth.Caller{Cluster: id}, poll: &v1.PollRequest{ClusterUID: id}})
		}
		refusals, err := New(f.DB, events.NewHub(f.DB), &events.Announcer{}, nil).writeCalls(auth.DefaultWorkspace, calls)
		f.OK(err)
		for i, want := range []error{nil, refusal.ErrUnauthenticated, refusal.ErrConflict, nil} {
			if !errors.Is(refusals[i], want) {
				f.Errorf("call %d gets %v, want %v", i, refusals[i], want)
			}
		}
		if noted := f.Count("heartbeats"); noted != 2 {
			f.Errorf("%d calls are noted", noted)
		}
	})
}
