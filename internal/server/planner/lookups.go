package planner

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// A plan waits for the answers to its lookups for lookupTimeout, and lookupTimePerCluster longer for each cluster that it asks.
const lookupTimeout, lookupTimePerCluster = 10 * time.Second, 10 * time.Millisecond

// askAgents is the request's render.Asker.
func (g *drafting) askAgents(ctx context.Context, lookups map[string][]v1.Lookup) (map[string][]v1.LookupAnswer, error) {
	byID := make(map[string][]v1.Lookup, len(lookups))
	for name, asked := range lookups {
		byID[g.base.clusters[name].ID] = asked
	}
	results, err := g.service.Agents.Lookup(ctx, byID, lookupTimeout+time.Duration(len(lookups))*lookupTimePerCluster)
	answers := make(map[string][]v1.LookupAnswer, len(results))
	for name := range lookups {
		answers[name] = results[g.base.clusters[name].ID].Answers
	}
	return answers, err
}

// reported returns what rendering needs to know of a cluster's agent.
func (s *snapshot) reported(c *clusterdb.Cluster) render.Reported {
	facts := c.Report.Facts
	reported := render.Reported{
		Kubernetes: facts.Kubernetes, Older: facts.AgentBelow(v1.LevelGuardsData), LacksAddons: facts.AgentBelow(v1.LevelAddons),
		LacksDeleteHooks: facts.AgentBelow(v1.LevelCharts), AnswersLookups: facts.Level >= v1.LevelCharts,
	}
	switch {
	case facts.AgentBelow(v1.LevelCharts):
		reported.Unavailable = "its agent is too old"
	case !reported.AnswersLookups:
		reported.Unavailable = render.NoAgent
	case s.view.Caller.PlanOnly:
		reported.Unavailable = "a plan-only token asks no agent"
	case c.Offline(s.readAt) != "" || c.Report.Disconnected != "":
		reported.Unavailable = "its agent is offline"
	}
	if c.APIsDigest != "" {
		reported.APIs = s.servedAPIs(c)
	}
	return reported
}

// servedAPIs returns a function that reads them when it is first called, unless another cluster has reported the same.
func (s *snapshot) servedAPIs(c *clusterdb.Cluster) func() sets.Set[string] {
	return sync.OnceValue(func() sets.Set[string] {
		s.lazy.mutex.Lock()
		defer s.lazy.mutex.Unlock()
		if known := s.apis[c.APIsDigest]; known != nil {
			return known
		}
		return lazyRead(s.lazy, func(tx *db.Tx) (sets.Set[string], error) {
			apis, digest, err := clusterdb.ReportedAPIs(tx, &c.Row) // It may be newer than the snapshot.
			if apis != nil {
				s.apis[digest] = sets.New(apis...)
			}
			return s.apis[digest], err
		})
	})
}
