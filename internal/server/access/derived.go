package access

import (
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// derivedFrom returns the live tokens of a workspace, or of all, that a name has made, or that those have made; or nil.
// It leaves out the caller's own token and what that has made, so that an admin can retire the token that made theirs.
func derivedFrom(tx *db.Tx, workspace, maker string) (*v1.DerivedTokens, error) {
	named, err := namedTokens(tx, workspace)
	if err != nil {
		return nil, err
	}
	search, derived := makerSearch{tx: tx, maker: maker}, &v1.DerivedTokens{}
	for _, t := range named {
		if t.Name == tx.Caller.Name || t.Name == maker && t.Workspace == workspace {
			continue
		}
		found, err := search.madeToken(t.Workspace, t.Name, audit.End)
		if err != nil {
			return nil, err
		}
		if found {
			derived.Tokens = append(derived.Tokens, t.show())
		}
	}
	if derived.AgentTokens, err = search.agentTokens(workspace); err != nil {
		return nil, err
	}
	if len(derived.Tokens)+len(derived.AgentTokens) == 0 {
		return nil, nil
	}
	return derived, nil
}

// makerSearch follows tokens back through the audit log, to see whether they come from one maker.
type makerSearch struct {
	tx    *db.Tx
	maker string
}

// madeToken takes the last token with a name that was made before an audit entry.
func (s makerSearch) madeToken(workspace, name string, before int64) (bool, error) {
	creation, err := audit.TokenCreation(s.tx, workspace, name, before)
	if errors.Is(err, db.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return s.isOrMade(workspace, creation)
}

// isOrMade takes the actor of an audit entry, whose token was good in that workspace or everywhere.
func (s makerSearch) isOrMade(workspace string, entry audit.Creation) (bool, error) {
	switch entry.Actor {
	case s.maker:
		return true, nil
	case s.tx.Caller.Name, firstAdmin:
		return false, nil
	}
	found, err := s.madeToken(workspace, entry.Actor, entry.ID)
	if found || err != nil || workspace == auth.Everywhere {
		return found, err
	}
	return s.madeToken(auth.Everywhere, entry.Actor, entry.ID)
}

func (s makerSearch) agentTokens(workspace string) ([]v1.ClusterName, error) {
	creations, err := audit.AgentTokenCreations(s.tx, workspace)
	if err != nil {
		return nil, err
	}
	var clusters []v1.ClusterName
	for _, creation := range creations {
		found, err := s.isOrMade(creation.Workspace, creation.Creation)
		if err != nil {
			return nil, err
		}
		if found {
			clusters = append(clusters, v1.ClusterName{Workspace: creation.Workspace, Name: creation.Cluster})
		}
	}
	return slices.Compact(clusters), nil
}
