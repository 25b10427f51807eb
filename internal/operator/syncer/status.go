package syncer

import (
	"context"
	"maps"
	"reflect"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// ignoreStale ignores the failure to write to an object that has changed or gone, as that brings another pass.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// updateStatuses writes the statuses that have changed.
func (p *pass) updateStatuses(ctx context.Context, resources []*resource) error {
	var writes errgroup.Group
	writes.SetLimit(8)
	for _, r := range resources {
		ours, known := p.kinds[r.GroupVersionKind()]
		if r.verdict.reason == "" || r.ref.Kind == v1.KindSecret || known && !ours {
			continue
		}
		status := p.status(r)
		if !reflect.DeepEqual(status, r.Object["status"]) {
			writes.Go(func() error {
				next := r.DeepCopy()
				next.Object["status"] = status
				return ignoreStale(p.client.Status().Update(ctx, next))
			})
		}
	}
	return writes.Wait()
}

// status has the form that kstatus reads. While the server is unreachable, it keeps what was last heard.
func (p *pass) status(r *resource) crd.Object {
	v, last := r.verdict, p.attempts[r.GetUID()]
	status := crd.Object{}
	old, _ := r.Object["status"].(crd.Object)
	if v.unknown {
		maps.Copy(status, old)
	} else if p.managed[r.ref].Resource.Name == r.name || r.ref.Kind == v1.KindTemplate {
		maps.Copy(status, crd.Plain(p.serverStatus(r)))
	}
	maps.Copy(
		status,
		crd.Plain(crd.Status{ObservedGeneration: r.GetGeneration(), Workspace: p.workspace.name, ContentHash: last.contentHash, Plan: last.plan}),
	)
	condition := func(name string, holds bool, message string) any {
		c := compose.Condition{Type: name, Status: "False", Reason: v.reason}
		switch {
		case v.unknown && name != "Stalled" && name != "Reconciling":
			c.Status, c.Message = "Unknown", v.message
		case holds:
			c.Status, c.Message = "True", message
		case name == "Ready":
			c.Message = message
		}
		return control.MergeCondition(r.object, c)
	}
	status["conditions"] = []any{
		condition("Ready", v.ready, v.message), condition("Reconciling", !v.ready && !v.stalled, v.message),
		condition("Stalled", v.stalled, v.message), condition("ApprovalNeeded", v.approval != "", v.approval),
	}
	return status
}

// serverStatus returns what the server says of a resource's document, or nil. When an agent last called is left out, since that changes all the time.
func (p *pass) serverStatus(r *resource) any {
	cluster, isCluster := p.clusters[r.ref.Name]
	template, isTemplate := p.templates[v1.TemplateRef{Name: r.ref.Name, Version: r.version}]
	catalog, isCatalog := p.catalogs[r.ref.Name]
	profile, isProfile := p.profiles[r.ref.Name]
	addon, isAddon := p.addons[r.ref.Name]
	s := cluster.Status
	switch {
	case r.ref.Kind == v1.KindCluster && isCluster:
		return crd.ClusterStatus{
			UUID: s.UUID, TemplateVersion: cluster.Spec.Template.Version, Release: s.Release, Revision: s.Revision, AppliedRevision: s.AppliedRevision,
			Infrastructure: string(s.Infrastructure), Sync: string(s.Sync), Health: string(s.Health), Paused: s.Paused,
		}
	case r.ref.Kind == v1.KindTemplate && isTemplate && p.inForce(r):
		return crd.TemplateStatus{Clusters: template.Status.Clusters, Withdrawn: template.Status.Withdrawn}
	case r.ref.Kind == v1.KindAddon && isAddon:
		facts := crd.AddonStatus{Versions: addon.Status.Versions}
		for _, version := range facts.Versions {
			facts.Clusters += version.Clusters
			facts.Healthy += version.Healthy
		}
		return facts
	case r.ref.Kind == v1.KindCatalog && isCatalog:
		facts := crd.CatalogStatus{Records: len(catalog.Status.Records)}
		for _, record := range catalog.Status.Records {
			facts.Held += min(len(record.Holders), 1)
		}
		return facts
	case r.ref.Kind == v1.KindProfile && isProfile:
		return crd.ProfileStatus{Manifests: profile.Status.Manifests, Clusters: profile.Status.Clusters}
	}
	return nil
}
