package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/test/lab"
)

func (s site) client() *client.Client {
	c, err := client.New(client.Config{Server: s.URL, Token: func() (string, error) { return s.Token, nil }})
	s.ok(err)
	return c
}

func shopCluster(name string) string {
	return fmt.Sprintf("---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s}, spec: {template: {name: shop, version: 1}, values: {host: %[1]s}}}\n", name)
}

func (s site) apply(documents string) {
	file := filepath.Join(s.Dir, "documents.yaml")
	s.ok(os.WriteFile(file, []byte(documents), 0o600))
	s.slipway("apply", "-f", file, "--yes")
}

func TestNoAcknowledgedWriteIsLostInAHundredCrashes(t *testing.T) {
	parallel(t)
	s, draw := newSite(t), rand.New(rand.NewPCG(1, 0))
	s.apply(shop(1, 80, "host", ""))
	var acknowledged sync.Map
	for round := range 100 {
		var writers sync.WaitGroup
		server, first := s.client(), make(chan struct{}, 3)
		for writer := range cap(first) {
			writers.Go(func() {
				for i := 0; ; i++ {
					name := fmt.Sprintf("c-%d-%d-%d", round, writer, i)
					nodes, _ := document.Parse("", []byte(shopCluster(name)))
					_, err := server.Plans().Propose(t.Context(), v1.Change{Documents: []v1.LocatedNode{v1.Locate(nodes[0])}, Then: v1.ThenStart})
					if i == 0 {
						first <- struct{}{}
					}
					if err != nil {
						return
					}
					acknowledged.Store(name, true)
				}
			})
		}
		<-first
		time.Sleep(time.Duration(draw.IntN(30_000)) * time.Microsecond) // So that the kill falls anywhere in a write.
		s.Server.Kill()
		writers.Wait()
		s.ok(s.Start(t.Context()))
	}
	stored, logged, count := s.slipway("get", "clusters"), 0, 0
	for name := range acknowledged.Range {
		if count++; !strings.Contains(stored, fmt.Sprint("\n", name, " ")) {
			t.Errorf("cluster %s is lost", name)
		}
	}
	for page := (v1.Page{Limit: 1000}); logged == 0 || page.Continue != ""; {
		entries, err := s.client().Admin().AuditLog(t.Context(), false, v1.AuditSearch{Kind: "cluster"}, page)
		s.ok(err)
		logged, page.Continue = logged+len(entries.Items), entries.Continue
	}
	if clusters := strings.Count(stored, "\n"); count < 100 || logged != clusters {
		t.Errorf("%d writes were acknowledged, %d are stored, and %d are in the audit log", count, clusters, logged)
	}
}

func TestTwoReplicasFinishARolloutWhileOneIsKilled(t *testing.T) {
	parallel(t)
	const clusters = 20
	database := lab.PostgresURL(t)
	flags := []string{"--database", database, "--sweep-interval", "500ms"}
	first := newSite(t, flags...)
	second := site{t, &lab.Installation{Program: program, Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: first.Token}}
	t.Cleanup(second.Stop)
	second.ok(second.Start(t.Context(), append(flags, "--key-file", filepath.Join(first.Dir, "data", "encryption.key"))...))

	documents := shop(1, 80, "host", "") + shop(2, 8080, "host", "") +
		"---\n{apiVersion: slipway.dev/v1, kind: RolloutPolicy, metadata: {name: default}, spec: {waves: [{name: all, batch: 2, soak: 2s}]}}\n"
	for i := range clusters {
		documents += shopCluster(fmt.Sprint("c", i))
	}
	first.apply(documents)
	ctx, stop := context.WithCancel(t.Context())
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stop()
	var upgraded atomic.Int32
	var kill sync.Once
	names := []string{"wait", "cluster"}
	for i := range clusters {
		name, servers := fmt.Sprint("c", i), []string{first.URL, second.URL, first.URL}
		agent := lab.SimulatedAgent{Servers: servers[i%2:][:2], Site: name, Token: second.slipway("cluster", "token", name), Reported: func(release v1.ReleaseID) {
			if release.Number == 2 && upgraded.Add(1) == clusters/3 {
				kill.Do(first.Server.Kill) // It has been up the longest, so it is River's leader too.
			}
		}}
		names = append(names, name)
		agents.Go(func() { agent.Run(ctx) })
	}
	first.slipway(names...)
	id := regexp.MustCompile(`Plan (\w+):`).FindStringSubmatch(first.slipway("upgrade", "shop", "--to", "2", "--yes"))[1]
	if status := second.slipway("rollout", "status", id, "--timeout", "3m"); !strings.Contains(status, "20 of 20 clusters passed") {
		t.Fatal(status)
	}
	releases := second.slipway("audit", "--action", "update", "--plan", id, "--limit", "1000")
	if fleet := second.slipway("get", "clusters"); len(regexp.MustCompile(`shop v2 +2 +Synced`).FindAllString(fleet, -1)) != clusters ||
		strings.Count(releases, "\n") != clusters || first.Server.ProcessState.Exited() {
		t.Errorf("got\n%s\n%s", fleet, releases)
	}
}

func TestAfterARestoreTheClusterIsUntouchedUntilAnAdminHasSeenTheDifference(t *testing.T) {
	parallel(t, 0)
	s, plane := newSite(t), planes[0]
	data, backup := filepath.Join(s.Dir, "data"), filepath.Join(s.Dir, "backup")
	s.apply(shop(1, 80, "host", "") + shop(2, 8080, "host", "") + shopCluster("c"))
	s.agent("c", plane)
	s.slipway("wait", "cluster", "c", "--timeout", "2m")
	s.slipway("backup", backup, "--data", data)
	s.slipway("upgrade", "shop", "--to", "2", "--yes", "--wait")

	// The installation moves to PostgreSQL on the way.
	s.Server.Stop()
	database := lab.PostgresURL(t)
	s.slipway("restore", backup, "--data", data, "--database", database)
	s.ok(s.Start(t.Context(), "--database", database))
	if out := s.exits(1, "cluster", "unhold"); !strings.Contains(out, `data.version: "2" → "1"`) {
		t.Fatal(out)
	}
	s.expect(plane, "configmap shop", ".data.version", "2")
	s.slipway("cluster", "unhold", "--yes", "--wait", "--timeout", "2m")
	s.expect(plane, "configmap shop", ".data.version", "1")
}
