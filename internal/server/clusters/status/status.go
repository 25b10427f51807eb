// Package status works out how a cluster stands, in words for people, from what is stored of it.
package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
)

// Of returns a cluster's status, without the parts that lists leave out.
func Of(c *clusterdb.Cluster, now time.Time) v1.ClusterStatus {
	s := reported(c, now)
	if c.Addon == "" {
		addMachines(&s, c, now)
	}
	s.Message = v1.RedactURLs(s.Message)
	warnOfCertificates(&s, c, now)
	return s
}

// reported believes a report only while it is about the newest release and its agent keeps calling.
func reported(c *clusterdb.Cluster, now time.Time) v1.ClusterStatus {
	s := v1.ClusterStatus{
		UUID: c.ClusterID(), ClusterUID: c.ClusterUID, Release: c.ReleaseID.Number, Revision: c.Revision, AppliedRevision: c.AppliedRevision,
		Sync: v1.SyncPending, Health: v1.HealthUnknown,
		Paused: c.Paused || c.Report.Paused, Held: c.Held, Deleted: c.Deleted, OpenPlan: c.OpenPlan, Facts: c.Report.Facts, Flux: c.Spec.Flux,
	}
	if c.SeenAt.IsZero() {
		s.Message = "no agent has called yet; start one with: slipway cluster join " + c.ClusterName()
		return s
	}
	s.LastSeen = &c.SeenAt
	switch {
	case now.Sub(c.SeenAt) > rollout.LongestSilence:
		s.Sync = v1.SyncNoData
		s.Message = "the agent has been silent since " + c.SeenAt.Format(time.RFC3339)
	case c.Report.Disconnected != "":
		s.Sync = v1.SyncFailed
		s.Message = c.Report.Disconnected
	case c.Report.Release != c.ReleaseID:
		s.Message = "the agent has not reported on this release yet"
	default:
		s.Sync, s.Health, s.Message = c.Report.Sync, c.Report.Health, c.Report.Message
		addTakeover(&s, c)
		addUnapproved(&s, c)
	}
	if c.Held {
		s.Message = "it is held after a restore, and gets no release; see slipway cluster unhold"
	}
	if c.Report.PollError != "" && s.Sync != v1.SyncNoData {
		s.Message = strings.TrimPrefix(s.Message+"; it cannot fetch its release: "+c.Report.PollError, "; ")
	}
	return s
}

// addTakeover tells what to do about a cluster's unadopted objects.
func addTakeover(s *v1.ClusterStatus, c *clusterdb.Cluster) {
	s.Unadopted = c.Report.Unadopted
	switch {
	case s.Unadopted == 0 || s.Sync != v1.SyncDrifted:
	case c.OpenPlan == "":
		s.Message += "; the takeover was turned down, and any change to the cluster asks for it again"
	case c.OpenPlanAuthor == c.AgentName():
		s.TakeoverPlan = c.OpenPlan
		s.Message += "; review plan " + c.OpenPlan + ", then: slipway approve " + c.OpenPlan
	default:
		s.Message += "; the takeover is asked for after plan " + c.OpenPlan
	}
}

// addUnapproved tells what to do about deletions that no approval has named.
func addUnapproved(s *v1.ClusterStatus, c *clusterdb.Cluster) {
	s.Unapproved = c.Report.Unapproved
	switch {
	case s.Unapproved == 0 || s.Unadopted > 0:
	case c.OpenPlan == "":
		s.Message += "; the agent's plan was turned down or has expired, and any change to the cluster asks again"
	case c.OpenPlanAuthor == c.AgentName():
		s.Message += "; review plan " + c.OpenPlan + ", then: slipway approve " + c.OpenPlan
	default:
		s.Message += "; the agent asks for that after plan " + c.OpenPlan
	}
}

// addMachines adds what is known of the machines. While those are not settled, that is what the cluster waits for.
func addMachines(s *v1.ClusterStatus, c *clusterdb.Cluster, now time.Time) {
	m := c.Machines
	if m.PlatformFailure != "" {
		s.Warnings = append(s.Warnings, fmt.Sprintf("its platform manifests are not applied: %s; run slipway cluster retry %s", m.PlatformFailure, c.Name))
	}
	s.Infrastructure = c.Infrastructure
	if c.Infrastructure == v1.InfrastructureAttached {
		return
	}
	s.Machines = &v1.Machines{
		Driver: c.Spec.Machines.Driver(), Kubernetes: c.Spec.Machines.Version, Message: m.Message, CertificatesExpire: m.CertificatesExpire,
	}
	if m.RenewalDue(now) {
		s.Warnings = append(s.Warnings, controlPlaneWarning(c, now))
	}
	switch {
	case c.Infrastructure.Failed():
		s.Message = m.Message
	case c.Infrastructure.Busy() && (c.Paused || c.Held) && c.Infrastructure != v1.InfrastructureDeleting:
		s.Message = "its task waits while it is paused or held"
	case c.Infrastructure.Busy():
		s.Message = "a task works on its machines; see slipway cluster logs " + c.Name
	case c.SeenAt.IsZero():
		s.Message = "its agent is installed, and has not called yet; its nodes must reach the server's --url"
	default:
		s.Message = cmp.Or(s.Message, m.Message)
	}
}

// controlPlaneWarning tells when the certificates of a cluster's control planes expire, and what their renewal waits for.
func controlPlaneWarning(c *clusterdb.Cluster, now time.Time) string {
	m := c.Machines
	verb, next := "expire", "Slipway renews them in the default policy's next window"
	if m.CertificatesExpire.Before(now) {
		verb, next = "expired", "Slipway renews them at once"
	}
	switch {
	case c.Paused || c.Held:
		next = "their renewal waits while it is paused or held"
	case m.RenewalFailure != "":
		next = "their renewal has failed, and will be tried again: " + m.RenewalFailure
	}
	return fmt.Sprintf("its certificates %s on %s; %s; to start that now, run slipway cluster renew-certificates %s",
		verb, m.CertificatesExpire.Format(time.DateOnly), next, c.Name)
}

// warnOfCertificates tells of the first generated certificate to expire among those that are due, and what its renewal waits for.
func warnOfCertificates(s *v1.ClusterStatus, c *clusterdb.Cluster, now time.Time) {
	due := slices.DeleteFunc(c.Spec.Certificates(), func(v render.Value) bool { return v.RenewAt().After(now) })
	if len(due) == 0 {
		return
	}
	first := slices.MinFunc(due, func(a, b render.Value) int { return a.Certificate.NotAfter.Compare(b.Certificate.NotAfter) })
	verb := "expires"
	if !first.Certificate.NotAfter.After(now) {
		verb = "expired"
	}
	next := fmt.Sprintf("to renew it now, or to see what blocks that: slipway cluster rotate %s %s", c.Name, first.Key)
	if c.OpenPlanAuthor == auth.ServerName {
		next = "its renewal waits for plan " + c.OpenPlan
	}
	s.Warnings = append(s.Warnings, fmt.Sprintf("its certificate %s %s on %s; %s", first.Key, verb, first.Certificate.NotAfter.Format(time.DateOnly), next))
}

// AsReleased reports whether an object is as its release wants it. No release is meant to remove
// the differences in a group that is only reported on.
func AsReleased(o v1.ObjectStatus, index *revision.Revision) bool {
	reportedOn := slices.ContainsFunc(index.Groups, func(g v1.ObjectGroup) bool { return g.Name == o.Group && g.Mode == v1.ModeReport })
	return o.Result == v1.ResultApplied || o.Result == v1.ResultKept || o.Result == v1.ResultDiffers && reportedOn
}
