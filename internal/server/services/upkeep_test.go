package services_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/backup"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/test/lab"
)

// lived returns a fleet with something in nearly every table, and its halted rollout.
func lived(t *testing.T) (*server, string) {
	s := running(t, canaryFirst, "dev", "prod")
	must(s.fromGit(catalog("a")))
	must(s.Access.SignIn(s.ctx, "ada@example.org", []string{"ops"}, ""))
	id := s.upgrade()
	s.broken("dev")
	s.propose(cluster("later", "v: 1"))
	return s, id
}

// everything reads all that can be read, less what a restore is meant to change.
func (s *server) everything(id string) string {
	ctx := s.ctx
	clusters := must(s.Clusters.Search(ctx, v1.ClusterSearch{Search: v1.Search{Selector: "env"}})).Items
	for i := range clusters {
		clusters[i].Status.Held, clusters[i].Status.Message = false, ""
	}
	return string(must(json.MarshalIndent([]any{
		clusters, must(s.Library.Templates(ctx, labels.Everything())), must(s.Library.Catalogs(ctx, labels.Everything())), must(s.Library.Policies(ctx, labels.Everything())),
		must(s.Plans.List(ctx, v1.PlanSearch{})), must(s.Rollouts.Get(ctx, id)).Clusters[0], must(s.Clusters.History(ctx, "dev")), must(s.Access.Tokens(ctx, true)),
		must(s.Audit.Search(ctx, false, v1.AuditSearch{}, v1.Page{})), must(s.Clusters.Reveal(ctx, "dev", "dc_sshKey")),
	}, "", " ")))
}

func TestTheKeyCanBeRotated(t *testing.T) {
	s, id := lived(t)
	old, fresh := s.keys, seal.NewKey()
	s.keys = fresh + "\n" + old
	s.restart()
	s.refused(second(s.openWith(fresh)), "another key") // Too early.
	s.refused(second(s.openWith(old)), "another key")   // Too late.
	if first, again := must(s.Maintenance.RotateKey(s.ctx)), must(s.Maintenance.RotateKey(s.ctx)); first.Values < 30 || again.Values != 0 {
		t.Errorf("resealed %v, then %v", first, again)
	}
	s.keys = fresh
	s.restart()
	s.everything(id)
	must(s.undo(id))
	s.expectReleased("dev", "old")
	s.refused(second(s.openWith(old)), "another key")
}

func TestABackupRestoresWholeIntoEitherDatabase(t *testing.T) {
	for name, target := range map[string]func(*testing.T) string{"the same kind": lab.Database, "PostgreSQL": lab.PostgresURL} {
		t.Run(name, func(t *testing.T) {
			s, id := lived(t)
			file := filepath.Join(t.TempDir(), "backup")
			s.ok(backup.Write(t.Context(), s.database, file))
			want := s.everything(id)
			s.database = target(t)
			s.refused(second(backup.Restore(t.Context(), file, s.database, must(seal.New(seal.NewKey())), false)), "another key")
			s.restart() // It is being served, with a digest key of its own.
			if held := must(backup.Restore(t.Context(), file, s.database, must(seal.New(s.keys)), false)).Held; held != 2 {
				t.Errorf("%d clusters are held", held)
			}
			s.ok(s.Sweep(s.ctx, 0))
			if diff := cmp.Diff(want, s.everything(id)); diff != "" {
				t.Error(diff)
			}
			if p := must(s.fromGit(catalog("a"), simple)); len(p.Catalogs)+len(p.Templates) != 0 || len(p.Adopted) != 1 {
				t.Errorf("got %+v", p)
			}
			s.refused(second(backup.Restore(t.Context(), file, s.database, must(seal.New(s.keys)), false)), "not empty")
		})
	}
}

func TestARestoreHoldsEveryClusterUntilAnAdminLetsItGo(t *testing.T) {
	s, ctx := running(t, canaryFirst, "dev", "prod"), asAdmin(t)
	file := filepath.Join(t.TempDir(), "backup")
	id := s.upgrade()
	s.ok(backup.Write(ctx, s.database, file))
	s.healthy("dev")
	ahead := s.release("prod")
	must(backup.Restore(ctx, file, s.database, must(seal.New(s.keys)), true))

	poll := v1.PollRequest{ReleaseID: ahead.ReleaseID, ClusterUID: "prod", Cluster: ahead.UUID, Applied: ahead.Plan}
	s.pass(time.Minute)
	if release := must(s.poll(s.online["prod"], poll)); release != nil || !s.status("prod").Held {
		t.Fatalf("a held cluster has got %+v", release)
	}
	s.stands(id, v1.RolloutStateProgressing, "paused", "Released Pending")
	must(s.run(v1.Change{Unhold: &v1.Unhold{Clusters: []string{"prod"}}}))
	if release := must(s.poll(s.online["prod"], poll)); !release.After(ahead.ReleaseID) || release.Epoch == ahead.Epoch || release.Continues || !s.status("dev").Held {
		t.Errorf("got %+v", release)
	}
	s.expectReleased("prod", "old")
}

func (s *server) rows(table string) (n int) {
	driver, source := "pgx", s.database
	if !db.IsURL(source) {
		driver, source = "sqlite", "file:"+(&url.URL{Path: source}).EscapedPath()
	}
	db := must(sql.Open(driver, source))
	defer func() { _ = db.Close() }()
	s.ok(db.QueryRowContext(s.t.Context(), "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

func TestPruningKeepsWhatIsRecentOrNeeded(t *testing.T) {
	const keep = 90 * 24 * time.Hour
	s := newServer(t)
	var plans []string
	for i := range 15 {
		plans = append(plans, s.apply(simple, policy(allAtOnce), cluster("a", fmt.Sprint("v: ", i)), cluster("b", fmt.Sprint("v: ", i))).ID)
		s.healthy("a", "b")
	}
	// Both clusters share the namespace, and at each release one object and one index.
	if blobs := s.rows("blobs"); blobs != 1+15*2 {
		t.Fatalf("there are %d blobs", blobs)
	}
	s.pruneAfter(keep-time.Hour, keep)
	must(s.Plans.Get(s.ctx, plans[0]))

	s.now = s.now.Add(keep + time.Hour)
	waiting := s.expect(v1.PlanWaiting, manual(cluster("a", "v: 0"))) // It needs the oldest revision again.
	s.pruneAfter(2*time.Hour, keep)
	if got := fmt.Sprint(len(must(s.Clusters.History(s.ctx, "a"))), s.rows("plans"), s.rows("blobs")); got != fmt.Sprint(10, 11, 1+11*2) {
		t.Errorf("releases, plans and blobs: %s", got)
	}
	s.refused(second(s.undo(plans[5])), "has been pruned")
	must(s.approve(waiting.ID))
	s.expectReleased("a", "0")
}

func TestClustersAreFilteredSortedAndPaged(t *testing.T) {
	s := running(t, "", "dev1", "dev2", "prod1", "prod2")
	must(s.try(cluster("bare", "v: 1"), onVersion(2, member("dev2", "v: 1"))))
	s.tell(v1.Report{Sync: v1.SyncFailed}, "prod1")
	for want, search := range map[string]v1.ClusterSearch{
		"5 [bare dev1] [dev2 prod1] [prod2]": {},
		"5 [dev2 prod2] [prod1 dev1] [bare]": {Sort: "-template"},
		"5 [prod1 bare] [dev2 dev1] [prod2]": {Sort: "sync"},
		"3 [bare prod1] [prod2]":             {Search: v1.Search{Selector: "env notin (dev)"}},
		"2 [prod1 prod2]":                    {Search: v1.Search{Selector: "env,env!=dev", Text: "OD"}},
		"2 [dev1 prod2]":                     {Health: "Healthy"},
		"1 [dev2]":                           {Template: "t", Version: 2, Sync: "Pending"},
	} {
		got := ""
		for search.Limit = 2; got == "" || search.Continue != ""; {
			page := must(s.Clusters.Search(s.ctx, search))
			var names []string
			for _, c := range page.Items {
				names = append(names, c.Metadata.Name)
			}
			if got == "" {
				got = fmt.Sprint(page.Total)
			}
			got, search.Continue = fmt.Sprint(got, " ", names), page.Continue
		}
		if got != want {
			t.Errorf("%+v:\n got %s\nwant %s", search, got, want)
		}
	}
}

// pruneAfter prunes as if some time had passed.
func (s *server) pruneAfter(passed, keep time.Duration) {
	s.now = s.now.Add(passed)
	s.ok(s.Maintenance.Prune(s.ctx, keep))
	s.now = s.now.Add(-passed)
}
