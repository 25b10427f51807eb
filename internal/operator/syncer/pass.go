package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// finalizer is only on the clusters that are to be destroyed. To detach needs none: the server tells what has lost its resource.
const finalizer = "slipway.dev/destroy"

// pass compares all resources of a workspace with what its server has.
type pass struct {
	*controller
	*workspace
	// next is how soon there is more to do.
	next time.Duration

	managed   map[v1.DocumentRef]v1.ManagedDocument
	templates map[v1.TemplateRef]v1.Template
	clusters  map[string]v1.Cluster
	addons    map[string]v1.Addon
	catalogs  map[string]v1.Catalog
	profiles  map[string]v1.Profile
	plans     map[string]*v1.Plan
	// unserved tells, by template, why its API is not as it should be.
	unserved map[string]error
	// badPolicy names the resource of the default rollout policy, if that is refused.
	badPolicy string
}

// digest is short enough to stand in a status and in the name of an event.
func digest(values ...any) string { return fmt.Sprintf("%.8x", control.Digest(values...)) }

func (p *pass) requeueWithin(wait time.Duration) { p.next = min(p.next, max(wait, time.Millisecond)) }

// reconcile pauses as long as it has worked, so that a large fleet's events do not keep it and the server busy.
func (m *controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	const minPause, maxPause = 100 * time.Millisecond, 10 * time.Second
	p := &pass{controller: m, workspace: m.workspaces[name], next: pollInterval, plans: map[string]*v1.Plan{}}
	began := time.Now()
	if began.Before(p.pausedUntil) {
		return reconcile.Result{RequeueAfter: p.pausedUntil.Sub(began)}, nil
	}
	if err := p.run(ctx); err != nil && ctx.Err() == nil {
		m.log.Error("sync the workspace", "workspace", name, "error", err)
		p.requeueWithin(5 * time.Second)
	}
	p.pausedUntil = time.Now().Add(min(max(time.Since(began), minPause), maxPause))
	return reconcile.Result{RequeueAfter: p.next}, nil
}

func (p *pass) run(ctx context.Context) error {
	resources, complete, err := p.listResources(ctx)
	if err != nil {
		return err
	}
	if !complete {
		p.requeueWithin(500 * time.Millisecond)
	}
	p.loadAttempts(resources, complete)
	var serverErr error
	if p.server != nil {
		serverErr = p.fetch(ctx, resources)
	}
	resources, err = p.finalize(ctx, resources, p.server != nil && serverErr == nil)
	if p.server != nil && serverErr == nil {
		serverErr = p.sync(ctx, resources, complete)
	}
	for _, r := range resources {
		switch {
		case p.server == nil:
			r.verdict = stalled(
				"NotBound",
				"its namespace is bound to no workspace; an admin can start the operator with --bind %s=WORKSPACE",
				r.GetNamespace(),
			)
		case statusOf(serverErr) == http.StatusUnauthorized || isRefusal(serverErr):
			r.verdict = verdict{unknown: true, reason: "OperatorRefused", message: serverErr.Error()}
		case serverErr != nil:
			r.verdict = verdict{unknown: true, reason: "ServerUnavailable", message: serverErr.Error()}
		}
	}
	statusErr := p.updateStatuses(ctx, resources) // It reports the other two failures, so it runs despite them.
	return errors.Join(serverErr, err, statusErr)
}

func (p *pass) sync(ctx context.Context, resources []*resource, complete bool) error {
	p.serveAPIs(ctx)
	p.resolveConflicts(resources, complete)
	for _, r := range resources {
		last := p.attempts[r.GetUID()]
		if r.ref == (v1.DocumentRef{Kind: v1.KindPolicy, Name: rollout.DefaultName}) && last.contentHash == r.contentHash && last.refusal != "" &&
			!p.inForce(r) {
			p.badPolicy = r.name
		}
	}
	var due []*resource
	for _, r := range resources {
		sends, err := p.evaluate(ctx, r)
		switch {
		case err != nil:
			return err
		case sends:
			due = append(due, r)
		}
	}
	if complete {
		if err := p.detach(ctx, resources); err != nil {
			return err
		}
	}
	return sender{p}.send(ctx, due, resources, complete)
}

func index[K comparable, T any](list []T, key func(T) K) map[K]T {
	found := make(map[K]T, len(list))
	for _, item := range list {
		found[key(item)] = item
	}
	return found
}

// fetch reads the content hashes first, so that all else is at least as new as they say.
func (p *pass) fetch(ctx context.Context, resources []*resource) error {
	managed, err := p.server.Documents().ListManaged(ctx, v1.ManagedSearch{Source: p.Source})
	if err != nil {
		return err
	}
	p.managed = index(managed.Items, func(m v1.ManagedDocument) v1.DocumentRef { return m.DocumentRef })
	templates, err := p.server.Templates().List(ctx, "")
	if err != nil {
		return err
	}
	p.templates = index(templates, func(t v1.Template) v1.TemplateRef { return t.Ref() })
	has := func(kind v1.Kind) bool {
		return slices.ContainsFunc(resources, func(r *resource) bool { return r.ref.Kind == kind })
	}
	if has(v1.KindCluster) {
		clusters, err := p.server.Clusters().List(ctx, "")
		if err != nil {
			return err
		}
		p.clusters = index(clusters, func(d v1.Cluster) string { return d.Metadata.Name })
	}
	if has(v1.KindAddon) {
		addons, err := p.server.Addons().List(ctx, "")
		if err != nil {
			return err
		}
		p.addons = index(addons, func(d v1.Addon) string { return d.Metadata.Name })
	}
	if has(v1.KindCatalog) {
		catalogs, err := p.server.Catalogs().List(ctx, "")
		if err != nil {
			return err
		}
		p.catalogs = index(catalogs, func(d v1.Catalog) string { return d.Metadata.Name })
	}
	if has(v1.KindProfile) {
		profiles, err := p.server.Profiles().List(ctx, "")
		if err != nil {
			return err
		}
		p.profiles = index(profiles, func(d v1.Profile) string { return d.Metadata.Name })
	}
	return nil
}

// statusOf returns that of the server's answer, and 0 for any other error.
func statusOf(err error) int {
	refusal, ok := errors.AsType[*v1.Error](err)
	if ok {
		return refusal.Status
	}
	return 0
}

// isRefusal reports whether the server has judged a request, and said no.
func isRefusal(err error) bool {
	return statusOf(err)/100 == http.StatusBadRequest/100 && statusOf(err) != http.StatusUnauthorized
}

// plan returns an empty one for a plan that the server does not have, as after a restore.
func (p *pass) plan(ctx context.Context, id string) (found *v1.Plan, err error) {
	if p.plans[id] == nil {
		if found, err = p.server.Plans().Get(ctx, id); err != nil && statusOf(err) != http.StatusNotFound {
			return nil, err
		}
		p.plans[id] = cmp.Or(found, &v1.Plan{})
	}
	return p.plans[id], nil
}

// finalize keeps the finalizers as they should be, and returns the resources that still count.
func (p *pass) finalize(ctx context.Context, resources []*resource, connected bool) (staying []*resource, err error) {
	for _, r := range resources {
		has := controllerutil.ContainsFinalizer(r, finalizer)
		wants := r.destroys()
		_, exists := p.clusters[r.ref.Name]
		if r.isDeleted() {
			wants = has && wants && (!connected || exists && p.managed[r.ref].Resource.Name == r.name)
		} else if p.server == nil {
			wants = has && wants
		}
		if has != wants {
			next := r.DeepCopy()
			controllerutil.RemoveFinalizer(next, finalizer)
			if wants {
				controllerutil.AddFinalizer(next, finalizer)
			}
			failure := p.client.Patch(ctx, next, kubeclient.MergeFromWithOptions(r.object, kubeclient.MergeFromWithOptimisticLock{}))
			err = errors.Join(err, ignoreStale(failure))
		}
		if wants || !r.isDeleted() {
			staying = append(staying, r)
		}
	}
	return staying, err
}

// resolveConflicts leaves a document to the resource that has it, or else to the oldest.
func (p *pass) resolveConflicts(resources []*resource, complete bool) {
	type subject struct {
		v1.DocumentRef
		version int
	}
	owners := map[subject]*resource{}
	for _, r := range resources {
		s, holder := (subject{r.ref, r.version}), p.managed[r.ref].Resource.Name
		if owners[s] == nil || r.name == holder && owners[s].name != holder {
			owners[s] = r
		}
	}
	for _, r := range resources {
		owner, holder := owners[subject{r.ref, r.version}], p.managed[r.ref].Resource.Name
		switch {
		case owner != r:
			r.fault = stalled("Conflict", "%s stands for the %s too; rename or delete one", owner.name, r.ref)
		case !complete && r.version == 0 && holder != "" && holder != r.name:
			r.fault = verdict{reason: "Conflict", message: holder + " may still stand for the " + r.ref.String()}
		}
	}
}

// detach lets go of the documents whose resources are gone. A Secret is deleted, since profiles follow those that there are.
func (p *pass) detach(ctx context.Context, resources []*resource) error {
	present := map[v1.DocumentRef]bool{}
	for _, r := range resources { // One that is never sent takes nothing over.
		present[r.ref] = present[r.ref] || r.fault.reason == "" || r.name == p.managed[r.ref].Resource.Name
	}
	for ref, m := range p.managed {
		if present[ref] || m.Resource.Name == "" {
			continue
		}
		var err error
		namespace, _, _ := strings.Cut(strings.TrimPrefix(m.Resource.Name, "Secret "), "/")
		if ref.Kind == v1.KindSecret && m.Resource.ContentHash != "" && p.Bindings[namespace] == p.workspace.name {
			err = p.server.Documents().Delete(ctx, ref)
		} else {
			err = p.server.Documents().Detach(ctx, ref, p.Source)
		}
		switch {
		case isRefusal(err):
			p.log.Warn("cannot let go of a document", "workspace", p.workspace.name, "document", ref.String(), "error", err)
		case err != nil:
			return err
		default:
			p.log.Info("its resource is gone", "workspace", p.workspace.name, "document", ref.String())
		}
	}
	return nil
}
