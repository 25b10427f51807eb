package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// fetch is call for a request whose reply has a body.
func fetch[Out any](ctx context.Context, c *Client, method, path string, body any) (*Out, error) {
	out, err := call[Out](ctx, c, method, path, body)
	if err == nil && out == nil {
		return nil, errors.New("the server's reply is empty")
	}
	return out, err
}

// send is call for a request whose reply does not matter.
func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := call[struct{}](ctx, c, method, path, body)
	return err
}

func list[T any](ctx context.Context, c *Client, kind, selector string) ([]T, error) {
	reply, err := fetch[v1.List[T]](ctx, c, http.MethodGet, "/v1/"+kind+"?selector="+url.QueryEscape(selector), nil)
	if err != nil {
		return nil, err
	}
	return reply.Items, nil
}

// query encodes the fields of some structs that have a query tag, and are not zero.
func query(structs ...any) string {
	values := url.Values{}
	for _, s := range structs {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(s)) {
			value, name := reflect.ValueOf(s).FieldByIndex(field.Index), field.Tag.Get("query")
			if t, ok := value.Interface().(time.Time); ok && !t.IsZero() {
				values.Set(name, t.Format(time.RFC3339Nano))
			} else if name != "" && !value.IsZero() {
				values.Set(name, fmt.Sprint(value))
			}
		}
	}
	return values.Encode()
}

func at(kind, name string) string { return "/v1/" + kind + "/" + url.PathEscape(name) }

// Propose plans a change.
func (c *Client) Propose(ctx context.Context, change v1.Change) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c, http.MethodPost, "/v1/plans", change)
}

// Start starts a proposed plan.
func (c *Client) Start(ctx context.Context, id string, options v1.Start) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c, http.MethodPost, at("plans", id)+"/start", options)
}

// Approve approves a waiting plan, or the wave at which its rollout waits.
func (c *Client) Approve(ctx context.Context, id string, approval v1.Approval) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c, http.MethodPost, at("plans", id)+"/approve", approval)
}

// Discard rejects a plan that has not been released.
func (c *Client) Discard(ctx context.Context, id, reason string) error {
	return c.send(ctx, http.MethodDelete, at("plans", id)+"?reason="+url.QueryEscape(reason), nil)
}

// Replan proposes a new plan from the request of an older one.
func (c *Client) Replan(ctx context.Context, id string) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c, http.MethodPost, at("plans", id)+"/replan", nil)
}

// Plans lists waiting and recent plans.
func (c *Client) Plans(ctx context.Context) ([]v1.Plan, error) {
	return list[v1.Plan](ctx, c, "plans", "")
}

// Plan gets a plan.
func (c *Client) Plan(ctx context.Context, id string) (*v1.Plan, error) {
	return fetch[v1.Plan](ctx, c, http.MethodGet, at("plans", id), nil)
}

// PlanObjects lists the objects that a plan changes in a cluster, or returns in full those that match a pattern.
func (c *Client) PlanObjects(ctx context.Context, id, cluster, pattern string) (*plan.Objects, error) {
	return fetch[plan.Objects](ctx, c, http.MethodGet, at("plans", id)+"/clusters/"+url.PathEscape(cluster)+"?object="+url.QueryEscape(pattern), nil)
}

// Clusters lists the clusters that match a label selector.
func (c *Client) Clusters(ctx context.Context, selector string) ([]v1.Cluster, error) {
	return list[v1.Cluster](ctx, c, "clusters", selector)
}

// SearchClusters returns a page of the clusters that a search finds.
func (c *Client) SearchClusters(ctx context.Context, search v1.ClusterSearch) (*v1.List[v1.Cluster], error) {
	return fetch[v1.List[v1.Cluster]](ctx, c, http.MethodGet, "/v1/clusters?"+query(search), nil)
}

// Cluster gets a cluster.
func (c *Client) Cluster(ctx context.Context, name string) (*v1.Cluster, error) {
	return fetch[v1.Cluster](ctx, c, http.MethodGet, at("clusters", name), nil)
}

// History lists a cluster's releases, the oldest first.
func (c *Client) History(ctx context.Context, name string) (*v1.List[v1.PastRelease], error) {
	return fetch[v1.List[v1.PastRelease]](ctx, c, http.MethodGet, at("clusters", name)+"/history", nil)
}

// DeleteCluster deletes a cluster; how is "destroy" or "forget".
func (c *Client) DeleteCluster(ctx context.Context, name, how string, skipHosts ...string) error {
	values := url.Values{"how": {how}}
	if len(skipHosts) > 0 {
		values.Set("skipHosts", strings.Join(skipHosts, ","))
	}
	return c.send(ctx, http.MethodDelete, at("clusters", name)+"?"+values.Encode(), nil)
}

// DeleteDocument deletes a policy, a profile or a Secret.
func (c *Client) DeleteDocument(ctx context.Context, ref plan.Ref) error {
	return c.send(ctx, http.MethodDelete, at(problem.Plural(string(ref.Kind)), ref.Name), nil)
}

// NewAgentToken makes a token for a cluster's agent.
func (c *Client) NewAgentToken(ctx context.Context, name string, request v1.TokenRequest) (*v1.Token, error) {
	return fetch[v1.Token](ctx, c, http.MethodPost, at("clusters", name)+"/tokens", request)
}

// Pause stops enforcement in a cluster.
func (c *Client) Pause(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodPost, at("clusters", name)+"/pause", nil)
}

// Resume resumes enforcement in a cluster.
func (c *Client) Resume(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodPost, at("clusters", name)+"/resume", nil)
}

// Templates lists the versions that match a label selector.
func (c *Client) Templates(ctx context.Context, selector string) ([]v1.Template, error) {
	return list[v1.Template](ctx, c, "templates", selector)
}

// Template gets a version, or the newest if version is 0.
func (c *Client) Template(ctx context.Context, name string, version int) (*v1.Template, error) {
	return fetch[v1.Template](ctx, c, http.MethodGet, at("templates", name)+"?version="+strconv.Itoa(version), nil)
}

// ExportTemplate gets a version, or all if version is 0, as one file.
func (c *Client) ExportTemplate(ctx context.Context, name string, version int) (*v1.Text, error) {
	return fetch[v1.Text](ctx, c, http.MethodGet, at("templates", name)+"/export?version="+strconv.Itoa(version), nil)
}

// DeleteTemplate deletes a version, or all if version is 0.
func (c *Client) DeleteTemplate(ctx context.Context, name string, version int) error {
	return c.send(ctx, http.MethodDelete, at("templates", name)+"?version="+strconv.Itoa(version), nil)
}

// WithdrawVersion lets no more clusters move to a version.
func (c *Client) WithdrawVersion(ctx context.Context, name string, version int) error {
	return c.send(ctx, http.MethodPost, fmt.Sprintf("%s/versions/%d/withdraw", at("templates", name), version), nil)
}

// RestoreVersion makes a withdrawn version available again.
func (c *Client) RestoreVersion(ctx context.Context, name string, version int) error {
	return c.send(ctx, http.MethodPost, fmt.Sprintf("%s/versions/%d/restore", at("templates", name), version), nil)
}

// CompareVersions compares two versions of a template.
func (c *Client) CompareVersions(ctx context.Context, name string, from, to int) (*plan.Comparison, error) {
	return fetch[plan.Comparison](ctx, c, http.MethodGet, fmt.Sprintf("%s/diff?from=%d&to=%d", at("templates", name), from, to), nil)
}

// Catalogs lists the catalogs that match a label selector.
func (c *Client) Catalogs(ctx context.Context, selector string) ([]v1.Catalog, error) {
	return list[v1.Catalog](ctx, c, "catalogs", selector)
}

// Catalog gets a catalog.
func (c *Client) Catalog(ctx context.Context, name string) (*v1.Catalog, error) {
	return fetch[v1.Catalog](ctx, c, http.MethodGet, at("catalogs", name), nil)
}

// DeleteCatalog deletes a catalog.
func (c *Client) DeleteCatalog(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, at("catalogs", name), nil)
}

// RestoreCatalog brings back an archived catalog.
func (c *Client) RestoreCatalog(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodPost, at("catalogs", name)+"/restore", nil)
}

// ReleaseRecord frees a record that a forgotten cluster holds, or that a cluster is leaving.
func (c *Client) ReleaseRecord(ctx context.Context, catalog, record string) error {
	return c.send(ctx, http.MethodPost, at("catalogs", catalog)+"/records/"+url.PathEscape(record)+"/release", nil)
}

// Poll waits for a release other than the one named, and returns nil if none
// comes. A release that it returns is whole.
func (c *Client) Poll(ctx context.Context, poll v1.Poll) (*v1.Release, error) {
	release, err := call[v1.Release](ctx, c, http.MethodGet, "/agent_api/v1/release?"+query(poll), nil)
	if release == nil {
		return nil, err
	}
	if err := release.Check(); err != nil {
		return nil, err
	}
	return release, nil
}

// DryRun gets a revision that the agent is asked to try.
func (c *Client) DryRun(ctx context.Context, id string) (*v1.DryRun, error) {
	return fetch[v1.DryRun](ctx, c, http.MethodGet, "/agent_api/v1/dry-runs/"+url.PathEscape(id), nil)
}

// AnswerDryRun sends what came of it.
func (c *Client) AnswerDryRun(ctx context.Context, id string, result v1.DryRunResult) error {
	return c.send(ctx, http.MethodPost, "/agent_api/v1/dry-runs/"+url.PathEscape(id), result)
}

// Report sends an agent's report.
func (c *Client) Report(ctx context.Context, report v1.Report) error {
	return c.send(ctx, http.MethodPost, "/agent_api/v1/report", report)
}
