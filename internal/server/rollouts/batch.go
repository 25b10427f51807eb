package rollouts

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// release releases a chunk of members. It checks each part once more, since its wave may come days after its approval.
func (s *stepper) release(chunk []*rolloutdb.Member) error {
	if len(chunk) == 0 {
		return nil
	}
	items, err := s.check(chunk)
	if err != nil {
		return err
	}
	var names []string
	for _, item := range items {
		names = append(names, item.Part.Unit)
	}
	held, err := claims.Held(s.tx, names...)
	if err != nil {
		return err
	}
	members := map[string]*rolloutdb.Member{}
	for _, m := range chunk {
		members[m.Cluster] = m
	}
	var going []Item
	for _, item := range items {
		m := members[item.Part.Unit]
		obstacle, err := s.prepare(item)
		if err != nil {
			return fmt.Errorf("release cluster %s: %w", m.Cluster, err)
		}
		if obstacle != "" {
			m.MoveTo(v1.StageSkipped, obstacle)
			continue
		}
		going = append(going, item)
		s.members.setBefore(m, rolloutdb.Before{Number: item.Current.ReleaseID.Number, Claims: held[m.Cluster]})
		s.markReleased(m, item.Current)
	}
	if err := Release(s.tx, s.origin, going); err != nil {
		return err
	}
	for _, item := range going {
		if item.Part.Keeping(item.Current.OpenPlan) {
			if err := rebase(s.tx, item.Part); err != nil {
				return fmt.Errorf("rebase plan %s for cluster %s: %w", item.Current.OpenPlan, item.Part.Unit, err)
			}
		}
	}
	return s.members.save(chunk...)
}

// check returns the parts that can be released. It skips the members whose parts are stale, and halts at a version that cannot be had.
func (s *stepper) check(chunk []*rolloutdb.Member) ([]Item, error) {
	names := make([]string, len(chunk))
	for i, m := range chunk {
		names[i] = m.Cluster
	}
	sealed, err := plandb.SealedParts(s.tx, s.ID, names...)
	if err != nil {
		return nil, err
	}
	clusters, err := clusterdb.Rows(s.tx, names...)
	if err != nil {
		return nil, err
	}
	var parts []*plandb.Part
	for _, part := range sealed {
		parts = append(parts, part.Part)
	}
	checker := pending.Checker{Intent: s.origin.Intent}
	findings, err := checker.Check(s.tx, parts, clusters)
	if err != nil {
		return nil, err
	}
	var items []Item
	for _, m := range chunk {
		part, live := sealed[m.Cluster]
		switch {
		case !live:
			return nil, fmt.Errorf("cluster %s is pending, but has no part in the plan", m.Cluster)
		case findings.Unavailable[m.Cluster] != "":
			s.State, s.Reason, s.Releasing = v1.RolloutStateHalted, findings.Unavailable[m.Cluster], 0
			return items, nil
		case findings.Outdated[m.Cluster] != "":
			m.MoveTo(v1.StageSkipped, findings.Outdated[m.Cluster])
		default:
			items = append(items, Item{Part: part, Current: clusters[m.Cluster]})
		}
	}
	return items, nil
}

// prepare does what only some clusters need before their release, or says why one cannot have it.
func (s *stepper) prepare(item Item) (obstacle string, err error) {
	if renewAt := item.Part.RenewAt; s.origin.Undoes != "" && renewAt != nil && *renewAt <= s.tx.Now.UnixMilli() {
		// The undo may have waited for approval.
		if obstacle, err = expiredSince(s.tx, item); obstacle != "" || err != nil {
			return obstacle, err
		}
	}
	if _, err := s.excuse(item.Current); err != nil {
		return "", err
	}
	if item.Part.Keeps == nil {
		return "", nil
	}
	return reserveAhead(s.tx, item)
}

func (s *stepper) markReleased(m *rolloutdb.Member, current *clusterdb.Row) {
	m.MoveTo(v1.StageReleased, "")
	m.ReleasedAt, m.Changed, m.Overtaken = s.tx.Now, true, false
	m.ObservedStatus = rollout.ObservedStatus{Paused: m.Paused, SeenAt: m.SeenAt}
	// It is judged from what the release has made of its machines, or has nothing to report on.
	if current.Infrastructure != v1.InfrastructureAttached || !current.Installed() {
		m.Due = s.tx.Now
		return
	}
	judged := m.Member
	s.policy.Judge(&judged, &s.Progress.Progress, s.clock)
	m.Due = judged.Due
	if judged.Stage != v1.StageReleased { // That is stored as any other verdict is.
		m.Due = s.tx.Now
	}
}

func expiredSince(tx *db.Tx, item Item) (string, error) {
	earlier, err := item.Part.OpenSpec(tx)
	if err != nil {
		return "", err
	}
	current, err := clusterdb.GetByID(tx, item.Current.ID)
	if err != nil {
		return "", err
	}
	return ExpiredCertificate(earlier, current.Spec, tx.Now), nil
}

// ExpiredCertificate says which expired certificate a return to an earlier spec would bring back, or "".
func ExpiredCertificate(earlier, current *render.Spec, now time.Time) string {
	has := current.Certificates()
	for _, v := range earlier.Certificates() {
		stays := slices.ContainsFunc(has, func(other render.Value) bool { return other.Certificate.Equal(v.Certificate) })
		if !stays && !v.Certificate.NotAfter.After(now) {
			return fmt.Sprintf("its earlier certificate %s expired on %s; apply the earlier files instead", v.Key, v.Certificate.NotAfter.Format(time.DateOnly))
		}
	}
	return ""
}
