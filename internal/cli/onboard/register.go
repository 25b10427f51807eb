package onboard

import (
	"context"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// Empty is the template of clusters that are imported without one. It has no objects.
const Empty = "imported"

// EmptyComment is that template's comment. Whoever else writes the template must use it, as a version cannot change.
const EmptyComment = "No objects: for clusters that have been imported, and are to move on"

// registry holds the workspace's clusters, including those that the import adds. It is safe for concurrent use.
type registry struct {
	Import
	mutex   sync.Mutex
	entries []*entry
}

type entry struct {
	name   string
	status v1.ClusterStatus

	// busy is held by the context that works on the cluster. importedAs names the context that has succeeded.
	busy       sync.Mutex
	importedAs string
}

func newRegistry(ctx context.Context, i Import) (*registry, error) {
	r := &registry{Import: i}
	if i.Template.Name != "" {
		template, err := i.Server.Templates().Get(ctx, i.Template.Name, i.Template.Version)
		if err != nil {
			return nil, err
		}
		r.Template.Version = template.Spec.Version
	}
	clusters, err := i.Server.Clusters().List(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, c := range clusters {
		r.entries = append(r.entries, &entry{name: c.Metadata.Name, status: c.Status})
	}
	return r, nil
}

// findOrDeclare finds a Kubernetes cluster's entry by its UID, or else by the name of a declared cluster that is not
// bound yet.
// If there is none, it declares the cluster.
func (r *registry) findOrDeclare(ctx context.Context, c *Context, found observation) (_ *entry, isNew bool, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.find(func(e *entry) bool { return e.status.ClusterUID == found.clusterUID }); e != nil {
		return e, false, nil
	}
	e := r.find(func(e *entry) bool { return e.name == c.Cluster })
	switch {
	case found.token != "":
		return nil, false, fmt.Errorf("it has an agent that this workspace does not know; if that is to go, which deletes nothing else, run: "+
			"kubectl --context '%s' delete namespace %s", c.Name, agent.Namespace)
	case c.unnamed != nil:
		return nil, false, c.unnamed
	case e != nil && (e.status.ClusterUID != "" || e.status.Infrastructure != v1.InfrastructureAttached):
		return nil, false, fmt.Errorf("cluster %s is another Kubernetes cluster%s", e.name, c.howToName())
	case e == nil:
		if err := r.declare(ctx, c); err != nil {
			return nil, false, fmt.Errorf("register cluster %s: %w", c.Cluster, err)
		}
		e = &entry{name: c.Cluster, status: v1.ClusterStatus{Infrastructure: v1.InfrastructureAttached}}
		isNew = true
		r.entries = append(r.entries, e)
	}
	e.status.ClusterUID = found.clusterUID
	return e, isNew, nil
}

func (r *registry) find(matches func(*entry) bool) *entry {
	if at := slices.IndexFunc(r.entries, matches); at >= 0 {
		return r.entries[at]
	}
	return nil
}

// declare creates a cluster through a plan, like any other change.
func (r *registry) declare(ctx context.Context, c *Context) error {
	change := v1.Change{Then: v1.ThenStart, Expect: map[string]int64{c.Cluster: 0}}
	change.Message = "Import context " + c.Name
	if r.DryRun {
		change.Then = v1.ThenCheck
	}
	add := func(kind string, metadata, spec map[string]any) {
		doc := map[string]any{"apiVersion": v1.APIVersion, "kind": kind, "metadata": metadata, "spec": spec}
		change.Documents = append(change.Documents, v1.Locate(tree.From(doc, v1.Position{})))
	}
	template := r.Template
	if template.Name == "" {
		template = v1.TemplateRef{Name: Empty, Version: 1}
		add("Template", map[string]any{"name": Empty}, map[string]any{
			"version": 1, "comment": EmptyComment,
		})
	}
	add("Cluster", map[string]any{"name": c.Cluster, "labels": r.Labels}, map[string]any{"template": template})
	p, err := r.Server.Plans().Propose(ctx, change)
	switch {
	case err != nil:
		return err
	case len(p.Blocked) > 0:
		return fmt.Errorf("%w; to give it values, declare it with slipway apply, then import it", p.Errors())
	case p.State == v1.PlanWaiting:
		return fmt.Errorf("plan %[1]s waits for approval, because %[2]s; run slipway approve %[1]s, then import it again",
			p.ID, plan.WhyItWaits(&p.PlanSummary))
	}
	return nil
}

// skipReason returns why no agent is to be installed, or "". An agent that has ever called is left as it is, wherever
// it runs.
func (e *entry) skipReason(found observation) string {
	called := e.status.LastSeen != nil
	switch {
	case e.importedAs != "":
		return "the same cluster as context " + e.importedAs
	case e.status.Infrastructure != v1.InfrastructureAttached:
		return "Slipway has built it"
	case called && e.status.Sync != v1.SyncNoData:
		return "its agent is running"
	case called && found.token != "":
		return "its agent is installed, but silent; see slipway describe cluster " + e.name
	}
	return ""
}
