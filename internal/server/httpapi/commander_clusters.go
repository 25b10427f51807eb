package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// CommanderCluster is a cluster. A request needs only its name, version and values; and to replace it, its current revision.
type CommanderCluster struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Slug       string   `json:"slug" doc:"Its name in the rest of Slipway."`
	Revision   *int64   `json:"current_revision"`
	Version    string   `json:"cluster_template_version_id"`
	Values     *v1.Node `json:"values"`
	Status     string   `json:"status" enum:"new,creating,creation_failed,in_sync,updating,update_failed,unknown,delete,deletion_failed,deleted"`
	WasCreated bool     `json:"was_created"`
}

// CommanderRequest is a plan, or a wave of one, that waits for approval to change a cluster.
type CommanderRequest struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster_id"`
	Status  string `json:"status" enum:"pending,approved"`
}

func (s commander) clusterRoutes() {
	type listed struct {
		WithoutArchived bool `query:"without_archived"`
	}
	type ofCluster struct {
		Cluster string `query:"cluster_id"`
	}
	route(s.server, "GET /api/v1/clusters", "commander-list-clusters", "List clusters",
		func(ctx context.Context, in *listed) (*[]CommanderCluster, error) {
			clusters, err := s.showClusters(ctx, "")
			return new(slices.DeleteFunc(clusters, func(c CommanderCluster) bool { return in.WithoutArchived && c.Status == "deleted" })), err
		})
	route(s.server, "GET /api/v1/clusters/{id}", "commander-get-cluster", "Get a cluster",
		func(ctx context.Context, in *identified) (*CommanderCluster, error) {
			return s.showCluster(ctx, in.ID, "")
		})
	route(s.server, "POST /api/v1/clusters", "commander-create-cluster", "Create a cluster", s.createCluster)
	route(s.server, "PUT /api/v1/clusters/{id}", "commander-update-cluster", "Replace a cluster's values, name or version", s.updateCluster)
	route(s.server, "DELETE /api/v1/clusters/{id}", "commander-delete-cluster", "Delete a cluster, and free its records",
		func(ctx context.Context, in *identified) (*CommanderCluster, error) {
			stored, err := s.liveCluster(ctx, in.ID)
			if err == nil {
				err = s.Clusters.Delete(ctx, stored.Metadata.Name, false)
			}
			if err != nil {
				return nil, err
			}
			return s.showCluster(ctx, in.ID, "delete")
		})
	route(s.server, "GET /api/v1/cluster_change_requests", "commander-list-requests", "List what waits for approval",
		func(ctx context.Context, in *ofCluster) (*[]CommanderRequest, error) {
			return s.changeRequests(ctx, in.Cluster)
		})
	route(s.server, "POST /api/v1/cluster_change_requests/{id}/approve", "commander-approve", "Approve the whole plan that a request belongs to",
		func(ctx context.Context, in *identified) (*CommanderRequest, error) {
			_, err := s.Plans.Approve(ctx, in.ID, v1.Approval{})
			if errors.Is(err, refusal.ErrConflict) {
				return nil, &v1.Error{Status: http.StatusConflict, Detail: s.whyNotApproved(ctx, in.ID) + ": " + err.Error()}
			}
			return &CommanderRequest{ID: in.ID, Status: "approved"}, err
		})
}

// whyNotApproved gives the word that Commander's clients look for.
func (s commander) whyNotApproved(ctx context.Context, id string) string {
	switch p, err := s.Plans.Get(ctx, id); {
	case err == nil && p.Rollout != nil && !p.Rollout.State.Ended():
		return "already_approved"
	case err == nil && p.State == v1.PlanReleased:
		return "already_completed"
	}
	return "cluster_cannot_be_converged"
}

func (s commander) changeRequests(ctx context.Context, clusterID string) (*[]CommanderRequest, error) {
	clusters, err := s.Clusters.WithDeleted(ctx, clusterID)
	requests, waits := []CommanderRequest{}, map[string]bool{"": false}
	for _, c := range clusters {
		id := c.Status.OpenPlan
		if _, known := waits[id]; !known {
			p, err := s.Plans.Get(ctx, id)
			if err != nil {
				return nil, err
			}
			waits[id] = p.Waits()
		}
		if waits[id] && !c.Status.Deleted {
			requests = append(requests, CommanderRequest{ID: id, Cluster: c.Status.UUID, Status: "pending"})
		}
	}
	return &requests, err
}

func commanderStatus(s v1.ClusterStatus) string {
	created := s.AppliedRevision != ""
	switch {
	case s.Deleted:
		return "deleted"
	case !s.Infrastructure.Settled():
		return map[v1.InfrastructureState]string{
			v1.InfrastructureNew: "new", v1.InfrastructureCreating: "creating", v1.InfrastructureCreationFailed: "creation_failed", v1.InfrastructureChanging: "updating", v1.InfrastructureChangeFailed: "update_failed",
			v1.InfrastructureDeleting: "delete", v1.InfrastructureDeletionFailed: "deletion_failed",
		}[s.Infrastructure]
	case s.Ready() && s.OpenPlan == "":
		return "in_sync"
	case s.Sync == v1.SyncNoData:
		return "unknown"
	case s.Sync == v1.SyncFailed && created:
		return "update_failed"
	case s.Sync == v1.SyncFailed:
		return "creation_failed"
	case created:
		return "updating"
	case s.LastSeen != nil || s.Machines != nil:
		return "creating"
	}
	return "new"
}

// showClusters gives what was set or chosen for each cluster, with each record as its values and its id.
func (s commander) showClusters(ctx context.Context, id string) ([]CommanderCluster, error) {
	clusters, err := s.Clusters.WithDeleted(ctx, id)
	catalogs, unread := s.Library.Catalogs(ctx, labels.Everything())
	records := map[string]*v1.Node{}
	for _, c := range catalogs {
		for _, r := range c.Spec.Records {
			records[recordID(c.Metadata.Name, r.Name)] = r.Values
		}
	}
	shown := []CommanderCluster{}
	for _, c := range clusters {
		values := &v1.Node{Kind: v1.MapNode}
		for _, key := range slices.Sorted(maps.Keys(c.Status.Values)) {
			value, catalog := c.Spec.Values.Get(key), c.Status.Values[key].Catalog
			if catalog != "" {
				value = mapItems(c.Status.Values[key].Value, func(name *v1.Node) *v1.Node {
					id := recordID(catalog, name.Text)
					return &v1.Node{Kind: v1.MapNode, Items: append(slices.Clone(records[id].Children()), tree.Text(id).Named(sheet.CommanderID))}
				})
			}
			if value != nil {
				values.Items = append(values.Items, value.Named(key))
			}
		}
		shown = append(shown, CommanderCluster{
			ID: c.Status.UUID, Name: cmp.Or(c.Spec.Title, c.Metadata.Name), Slug: c.Metadata.Name, Revision: &c.Status.Release,
			Version: versionID(c.Spec.Template), Values: values, Status: commanderStatus(c.Status), WasCreated: c.Status.AppliedRevision != "",
		})
	}
	return shown, cmp.Or(err, unread)
}

// mapItems changes each item of a list, or a lone value.
func mapItems(value *v1.Node, change func(*v1.Node) *v1.Node) *v1.Node {
	if !value.Is(v1.ListNode) {
		return change(value)
	}
	list := &v1.Node{Kind: v1.ListNode}
	for _, item := range value.Items {
		list.Items = append(list.Items, change(item))
	}
	return list
}

func (s commander) showCluster(ctx context.Context, id, status string) (*CommanderCluster, error) {
	clusters, err := s.showClusters(ctx, id)
	if err != nil || len(clusters) == 0 {
		return nil, cmp.Or(err, error(noSuchID()))
	}
	clusters[0].Status = cmp.Or(status, clusters[0].Status)
	return &clusters[0], nil
}

// liveCluster returns a cluster that the caller may change.
func (s commander) liveCluster(ctx context.Context, id string) (*v1.Cluster, error) {
	clusters, err := s.Clusters.WithDeleted(ctx, id)
	if err := cmp.Or(auth.Require(ctx, auth.Change), err); err != nil || len(clusters) == 0 || clusters[0].Status.Deleted {
		return nil, cmp.Or(err, error(noSuchID()))
	}
	return clusters[0], nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// createCluster keeps the name, which is free text, as the title, and makes a name of it that no other cluster has.
func (s commander) createCluster(ctx context.Context, in *struct{ Body CommanderCluster }) (*CommanderCluster, error) {
	const longestStem = 50
	ids, err := s.Clusters.IDs(ctx)
	if err := cmp.Or(auth.Require(ctx, auth.Change), err); err != nil {
		return nil, err
	}
	if strings.TrimSpace(in.Body.Name) == "" {
		return nil, &v1.Error{Status: http.StatusUnprocessableEntity, Detail: "name is required"}
	}
	name := notInName.ReplaceAllString(strings.ToLower(in.Body.Name), "-")
	if name = strings.Trim(name[:min(len(name), longestStem)], "-"); name == "" || ids[name] != "" {
		name = cmp.Or(name, "cluster") + "-" + strings.ToLower(rand.Text()[:6])
	}
	if err := s.applyCluster(ctx, v1.ClusterDocument{Header: v1.KindCluster.Header(name, nil)}, in.Body, 0); err != nil {
		return nil, err
	}
	created, err := s.Clusters.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.showCluster(ctx, created.Status.UUID, "")
}

func (s commander) updateCluster(ctx context.Context, in *replacing[CommanderCluster]) (*CommanderCluster, error) {
	stored, err := s.liveCluster(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	if in.Body.Revision == nil {
		return nil, &v1.Error{Status: http.StatusUnprocessableEntity, Detail: "current_revision is required"}
	}
	if err := s.applyCluster(ctx, stored.ClusterDocument, in.Body, *in.Body.Revision); err != nil {
		return nil, err
	}
	return s.showCluster(ctx, in.ID, "")
}

// applyCluster starts a plan for a cluster's document with what a request says in place of what it had.
func (s commander) applyCluster(ctx context.Context, doc v1.ClusterDocument, request CommanderCluster, expected int64) error {
	versions, err := s.Library.Templates(ctx, labels.Everything())
	i := slices.IndexFunc(versions, func(t v1.Template) bool {
		return versionID(t.Ref()) == cmp.Or(request.Version, versionID(doc.Spec.Template))
	})
	if i < 0 {
		return cmp.Or(err, error(&v1.Error{Status: http.StatusUnprocessableEntity, Detail: "cluster_template_version_id is not that of a version in this workspace"}))
	}
	if doc.Spec.Template = versions[i].Ref(); request.Name != "" && (request.Name != doc.Metadata.Name || doc.Spec.Title != "") {
		doc.Spec.Title = request.Name
	}
	if request.Values != nil {
		if doc.Spec.Values, err = s.ownValues(ctx, versions[i].Spec.Parameters, request.Values); err != nil {
			return err
		}
	}
	var content v1.Node
	text, err := json.Marshal(doc)
	if err = cmp.Or(err, content.UnmarshalJSON(text)); err == nil {
		_, err = s.Planner.Plan(ctx, v1.Change{Documents: []v1.LocatedNode{{Content: &content}}, Expect: map[string]int64{doc.Metadata.Name: expected}, Then: v1.ThenStart})
	}
	return err
}

// ownValues names each record, and gives a select's text for its value.
func (s commander) ownValues(ctx context.Context, fields []v1.FormField, values *v1.Node) (*v1.Node, error) {
	records, err := s.records(ctx)
	for i, value := range values.Children() {
		j := slices.IndexFunc(fields, func(field v1.FormField) bool { return field.Key == value.Key })
		if j < 0 {
			continue
		}
		values.Items[i] = mapItems(value, func(item *v1.Node) *v1.Node {
			id, options := item.TextOf(sheet.CommanderID), fields[j].Options()
			if k := slices.IndexFunc(records, func(r CommanderRecord) bool { return r.ID == id && r.catalog == fields[j].Catalog }); k >= 0 {
				return tree.Text(records[k].name)
			} else if id != "" {
				return tree.Text(id) // The form says that there is no such record.
			}
			isText := slices.ContainsFunc(options, func(o v1.FormOption) bool { return item.Scalar() && o.Text == item.Text })
			if k := slices.IndexFunc(options, func(o v1.FormOption) bool { return document.Same(o.Value, item) }); k >= 0 && !isText {
				return tree.Text(options[k].Text)
			}
			return item
		}).Named(value.Key)
	}
	return values, err
}
