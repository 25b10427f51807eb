// Package clusters shows clusters, and changes them in the ways that need no plan: pausing, deleting, and making tokens for agents.
package clusters

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/paging"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
)

// Service is safe for concurrent use.
type Service struct {
	DB     *db.DB
	Masker masking.Masker
	Tasks  *tasks.Service
	// Connection returns what an agent needs besides its token.
	Connection func() v1.AgentToken
}

// Search returns a page of the clusters that a search finds. Pages go by the last cluster of the one before,
// so none is skipped when others come and go.
func (s *Service) Search(ctx context.Context, search v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.List[v1.Cluster], error) {
		selector, err := paging.ParseSelector(search.Selector)
		if err != nil {
			return nil, err
		}
		after, err := parseCursor(search.Continue)
		if err != nil {
			return nil, err
		}
		page, err := clusterdb.Search(tx, search, selector, after, cmp.Or(search.Limit, math.MaxInt32-1))
		if err != nil {
			return nil, err
		}
		list := &v1.List[v1.Cluster]{Items: make([]v1.Cluster, len(page.Clusters)), Total: page.Total}
		addons, err := addonsInShort(tx, page.Clusters)
		if err != nil {
			return nil, err
		}
		for i, c := range page.Clusters {
			list.Items[i] = v1.Cluster{ClusterDocument: masking.ViewOf(tx).Cluster(*c.Spec.Document()), Status: status.Of(c, tx.Now)}
			status.AddAddons(&list.Items[i], c, addons[c.ID], tx.Now)
		}
		if page.Next != nil {
			text, _ := json.Marshal(page.Next) // It holds only strings.
			list.Continue = base64.RawURLEncoding.EncodeToString(text)
		}
		return list, nil
	})
}

func parseCursor(token string) (*clusterdb.Cursor, error) {
	if token == "" {
		return nil, nil
	}
	var cursor *clusterdb.Cursor
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(text, &cursor) != nil {
		return nil, paging.BadContinue()
	}
	return cursor, nil
}

// Overview returns all clusters whose labels match, in short.
func (s *Service) Overview(ctx context.Context, selector labels.Selector) ([]v1.ClusterSummary, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.ClusterSummary, error) { return clusterdb.Overview(tx, selector) })
}

// IDs returns each cluster's UUID, by name.
func (s *Service) IDs(ctx context.Context) (map[string]string, error) {
	return db.Query(ctx, s.DB, auth.Read, clusterdb.IDs)
}

// CountByState counts the clusters of all workspaces by sync and health.
func (s *Service) CountByState(ctx context.Context) ([]clusterdb.StateCount, error) {
	return db.Query(ctx, s.DB, auth.GlobalAdmin, clusterdb.CountByState)
}

// WithDeleted returns the clusters with their values, the deleted ones too; or only the one with a UUID, if that is given.
func (s *Service) WithDeleted(ctx context.Context, id string) ([]*v1.Cluster, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]*v1.Cluster, error) {
		all, err := clusterdb.WithDeleted(tx, id)
		if err != nil {
			return nil, err
		}
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		addons, err := addonsInShort(tx, all)
		if err != nil {
			return nil, err
		}
		shown := make([]*v1.Cluster, len(all))
		for i, c := range all {
			shown[i] = withValues(c, tx.Now)
			status.AddAddons(shown[i], c, addons[c.ID], tx.Now)
			mask.Cluster(shown[i])
		}
		return shown, nil
	})
}

// Get returns a cluster with its values, its add-ons and each object's result. As CLUSTER/ADDON it returns one add-on alone.
func (s *Service) Get(ctx context.Context, name string) (*v1.Cluster, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Cluster, error) {
		c, err := clusterdb.RequireUnit(tx, name)
		if err != nil {
			return nil, err
		}
		owner, err := sourcedb.Get(tx, v1.DocumentRef{Kind: v1.KindCluster, Name: name})
		if err != nil {
			return nil, err
		}
		shown := withValues(c, tx.Now)
		shown.Status.Source, shown.Status.Resource = owner.Source, owner.Resource.Name
		if err := addUnits(tx, shown, c); err != nil {
			return nil, err
		}
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		mask.Cluster(shown)
		return shown, nil
	})
}

func withValues(c *clusterdb.Cluster, now time.Time) *v1.Cluster {
	shown := &v1.Cluster{ClusterDocument: *c.Spec.Document(), Status: status.Of(c, now)}
	shown.Status.Grants = c.UnconfirmedGrants()
	shown.Status.Values = map[string]v1.EffectiveValue{}
	for key, answer := range c.Spec.Answers {
		value := v1.EffectiveValue{Origin: answer.Origin, Catalog: answer.Catalog}
		if !answer.Secret {
			value.Value = answer.Value
		}
		shown.Status.Values[key] = value
	}
	return shown
}

// showGenerated lists a cluster's generated values, without their content.
func showGenerated(spec *render.Spec) []v1.GeneratedValue {
	var shown []v1.GeneratedValue
	for _, v := range spec.Values() {
		value := v1.GeneratedValue{Addon: spec.AddonName(), Key: v.Key, Kind: v.Kind}
		if v.Certificate != nil {
			value.ExpiresAt, value.RenewAt, value.CA = v.Certificate.NotAfter, v.RenewAt(), v.Certificate.IsCA
		}
		shown = append(shown, value)
	}
	return shown
}

// Reveal returns a cluster's password or generated value. It is logged before it is shown.
func (s *Service) Reveal(ctx context.Context, name, key string) (*v1.RevealedSecret, error) {
	return db.Update(ctx, s.DB, auth.Reveal, func(tx *db.Tx) (*v1.RevealedSecret, error) {
		c, err := clusterdb.RequireUnit(tx, name)
		if err != nil {
			return nil, err
		}
		secrets := c.Spec.Secrets()
		if answer := c.Spec.Answers[key]; answer.Origin == v1.OriginProfile { // Another template may have made it a password.
			secrets[key] = c.Spec.Vault.Resolve(answer.Value)
		}
		if secrets[key] == nil {
			suggestion := problem.Suggest(key, slices.Collect(maps.Keys(secrets)))
			return nil, refusal.NotFound("cluster %s has no password or generated value %s%s", name, problem.Quote(key), suggestion)
		}
		value, err := json.Marshal(secrets[key])
		if err != nil {
			return nil, fmt.Errorf("encode the value %s: %w", key, err)
		}
		return &v1.RevealedSecret{Value: value}, audit.RecordIn(tx, tx.Workspace, "reveal", "cluster", name, audit.Hidden(key))
	})
}

// SetPaused stops or resumes enforcement. A paused agent writes nothing, and reports what differs.
func (s *Service) SetPaused(ctx context.Context, name string, paused bool) error {
	return pending.ChangeCluster(ctx, s.DB, auth.Change, name, func(tx *db.Tx, c *clusterdb.Cluster) error {
		if c.Paused == paused {
			return nil
		}
		if err := clusterdb.SetPaused(tx, &c.Row, paused); err != nil {
			return err
		}
		return audit.Record(tx, "update", "cluster", name, audit.Changed("paused", !paused, paused))
	})
}
