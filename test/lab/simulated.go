package lab

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// SimulatedAgent speaks the real protocol over a connection of its own, and has no
// cluster: it reports every object of a release as applied and healthy, at once.
type SimulatedAgent struct {
	// Servers are tried in turn, as a load balancer would.
	Servers     []string
	Site, Token string
	// Transport is nil unless it shares its connection.
	Transport http.RoundTripper
	// Reported is called after each report that a server has accepted.
	Reported func(v1.ReleaseID)
}

// Run works until the context ends. Like the real agent, it asks without waiting and reports again after a failure.
// Unlike that, it does not back off for long, so that a fleet of them returns all at once.
func (a SimulatedAgent) Run(ctx context.Context) {
	poll, report := v1.PollRequest{ClusterUID: a.Site, DryRuns: true}, v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy}
	for turn := 0; ctx.Err() == nil; turn++ {
		server, err := client.New(client.Config{Server: a.Servers[turn%len(a.Servers)], Token: client.StaticToken(a.Token), Transport: a.Transport})
		for poll.Wait = 0; err == nil; poll.Wait = 50 {
			var release *v1.Release
			if release, err = server.Agent().Poll(ctx, poll); release != nil {
				poll.ReleaseID, poll.Cluster, poll.Applied, report.Release, report.Objects = release.ReleaseID, release.UUID, release.Plan, release.ReleaseID, nil
				for group, object := range revision.Objects(release.Groups) {
					report.Objects = append(report.Objects, v1.ObjectStatus{ObjectID: object.ObjectID, Group: group.Name, Result: v1.ResultApplied, Health: v1.HealthHealthy})
				}
			}
			if err == nil && (release != nil || poll.Wait == 0) {
				if err = server.Agent().Report(ctx, report); err == nil {
					a.Reported(report.Release)
				}
			}
		}
		select {
		case <-time.After(time.Second + rand.N(time.Second)):
		case <-ctx.Done():
		}
	}
}
