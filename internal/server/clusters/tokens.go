package clusters

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
)

// CreateAgentToken makes a token that is good for one cluster. Earlier ones stay
// good unless they are revoked, so that an agent can change over without a gap.
func (s *Service) CreateAgentToken(ctx context.Context, name string, request v1.AgentTokenRequest) (*v1.AgentToken, error) {
	token := s.Connection()
	err := pending.ChangeCluster(ctx, s.DB, auth.Reveal, name, func(tx *db.Tx, c *clusterdb.Cluster) error {
		if err := access.RequireLiveCaller(tx); err != nil {
			return err
		}
		if err := endEarlierAgents(tx, &c.Row, request); err != nil {
			return err
		}
		if err := bind(tx, &c.Row, request.ClusterUID); err != nil {
			return err
		}
		token.Token = request.Current
		good, err := access.IsAgentToken(tx, request.Current, c.ID)
		if err != nil || good {
			return err
		}
		if token.Token, err = access.NewAgentToken(tx, &c.Row); err != nil {
			return err
		}
		request.Current = "" // The request is logged.
		return audit.Record(tx, "make agent token", "cluster", name, audit.Changed("options", nil, request))
	})
	if err != nil {
		return nil, err
	}
	return &token, nil
}

func endEarlierAgents(tx *db.Tx, c *clusterdb.Row, request v1.AgentTokenRequest) error {
	if !request.RevokeOthers && !request.Rebind {
		return nil
	}
	if err := tx.Caller.Require(auth.Change); err != nil {
		return err
	}
	if request.Rebind {
		return tasks.UnbindAgent(tx, c)
	}
	return access.RevokeAgentTokens(tx, c)
}

// bind ties a cluster to a Kubernetes cluster ahead of its agent's first call, if one is named.
func bind(tx *db.Tx, c *clusterdb.Row, clusterUID string) error {
	switch {
	case clusterUID == "" || clusterUID == c.ClusterUID:
		return nil
	case c.ClusterUID != "":
		return refusal.Conflict("cluster %[1]s is bound to another Kubernetes cluster; if it was rebuilt, run slipway cluster token %[1]s --rebind", c.Name)
	}
	return clusterdb.Bind(tx, c, clusterUID)
}
