package lab

import (
	"context"
	"math/rand/v2"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// SimulatedAgent speaks the real protocol over a connection of its own, and has no
// cluster: it reports every object of a release as applied and healthy, at once.
type SimulatedAgent struct {
	// Servers are tried in turn, as a load balancer would.
	Servers     []string
	Site, Token string
	// Reported is called after each report that a server has accepted.
	Reported func(v1.Stamp)
}

// Run works until the context ends. Like the real agent, it asks without waiting and reports again after a failure.
// Unlike that, it does not back off for long, so that a fleet of them returns all at once.
func (a SimulatedAgent) Run(ctx context.Context) {
	poll, report := v1.Poll{Site: a.Site, DryRuns: true}, v1.Report{Sync: v1.Synced, Health: health.Healthy}
	for turn := 0; ctx.Err() == nil; turn++ {
		server, err := client.New(client.Config{Server: a.Servers[turn%len(a.Servers)], Token: func() (string, error) { return a.Token, nil }})
		for poll.Wait = 0; err == nil; poll.Wait = 50 {
			var release *v1.Release
			if release, err = server.Poll(ctx, poll); release != nil {
				poll.Stamp, poll.Cluster, poll.Applied, report.Release, report.Objects = release.Stamp, release.UUID, release.Plan, release.Stamp, nil
				for group, object := range revision.Objects(release.Groups) {
					report.Objects = append(report.Objects, v1.ObjectStatus{ID: object.ID, Group: group.Name, Result: v1.Applied, Health: health.Healthy})
				}
			}
			if err == nil && (release != nil || poll.Wait == 0) {
				if err = server.Report(ctx, report); err == nil {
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
