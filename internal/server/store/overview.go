package store

import (
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Overview returns the clusters that a selector finds, in name order. It opens nothing that is sealed, so it can list them all at once.
func (t *Tx) Overview(selector labels.Selector) ([]v1.ClusterSummary, error) {
	var where conditions
	where.add(true, `c.workspace = @workspace AND c.archived_at IS NULL`)
	if err := where.selects(selector); err != nil {
		return nil, err
	}
	var rows []struct {
		v1.ClusterSummary
		Seen moment
	}
	err := t.list(&rows, `
		SELECT c.name, r.template, r.template_version AS version, `+t.syncColumn()+` AS sync, `+t.healthColumn()+` AS health,
			c.infrastructure, c.paused OR c.paused_within AS paused, c.held, c.seen_at AS seen,
			COALESCE((SELECT string_agg(l.name || '=' || l.value, ',') FROM labels l WHERE l.cluster_id = c.id), '') AS labels
		FROM clusters c JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		WHERE `+where.String()+` ORDER BY c.name`, where.args...)
	glances := make([]v1.ClusterSummary, len(rows))
	for i, row := range rows {
		row.LastSeen = row.Seen.Time
		glances[i] = row.ClusterSummary
	}
	return glances, err
}
