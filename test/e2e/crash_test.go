package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestAKillDuringAStartOrAWaveLosesNothingAndReleasesNoClusterTwice(t *testing.T) {
	parallel(t)
	for name, flags := range map[string][]string{"SQLite": nil, "PostgreSQL": {"--database", lab.PostgresURL(t)}} {
		t.Run(name, func(t *testing.T) {
			killDuringStarts(t, append(flags, "--chunk-size", "2", "--sweep-interval", "100ms"))
		})
	}
}

func killDuringStarts(t *testing.T, flags []string) {
	const clusters, kills = 30, 12
	s, ctx, draw := newSite(t, flags...), t.Context(), rand.New(rand.NewPCG(1, 0))
	fleet := func(round int) (documents string) {
		for i := range clusters {
			documents += strings.Replace(shopCluster(fmt.Sprint("c", i)), "host: ", fmt.Sprint("host: round", round, "-"), 1)
		}
		return documents
	}
	s.apply(shop(1, 80, "host", "") + fleet(0))
	var whole time.Duration
	midway := 0
	for round := 1; round <= 1+kills; round++ {
		server, options := s.client(), v1.StartOptions{Emergency: true}
		p, err := server.Plans().Propose(ctx, v1.Change{Files: []v1.File{{Name: "fleet.yaml", Content: []byte(fleet(round))}}})
		s.ok(err)
		began, answered := time.Now(), make(chan error, 1)
		go func() {
			_, err := server.Plans().Start(ctx, p.ID, options)
			answered <- err
		}()
		if round == 1 { // It shows how long a start takes.
			s.ok(<-answered)
			whole = time.Since(began)
		} else {
			time.Sleep(time.Duration(draw.Int64N(int64(whole))))
			s.Server.Kill()
			s.ok(s.Start(ctx, flags...))
			if s.finishStart(p.ID, options) && <-answered != nil {
				midway++
			}
		}
		s.expectReleasedOnce(p.ID, clusters, int64(1+round))
	}
	if midway == 0 {
		t.Error("no kill has fallen between a start and its last release")
	}
}

// finishStart waits until a plan is released, and reports whether the server has come to that by itself.
func (s site) finishStart(id string, options v1.StartOptions) (unaided bool) {
	unaided = true
	s.ok(wait.PollUntilContextTimeout(s.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		p, err := s.client().Plans().Get(ctx, id)
		if err == nil && p.State == v1.PlanProposed {
			unaided = false
			p, err = s.client().Plans().Start(ctx, id, options)
		}
		return err == nil && p.State == v1.PlanReleased, err
	}))
	return unaided
}

func (s site) expectReleasedOnce(id string, clusters int, release int64) {
	all, err := s.client().Clusters().List(s.Context(), "")
	s.ok(err)
	for _, c := range all {
		if c.Status.Release != release {
			s.Fatalf("cluster %s is at release %d, want %d", c.Metadata.Name, c.Status.Release, release)
		}
	}
	logged, err := s.client().Admin().AuditLog(s.Context(), false, v1.AuditSearch{Plan: id, Kind: "cluster"}, v1.Page{})
	s.ok(err)
	if len(all) != clusters || len(logged.Items) != clusters {
		s.Fatalf("there are %d clusters, and %d releases in the audit log", len(all), len(logged.Items))
	}
}
