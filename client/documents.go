package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// TemplatesClient reads and manages the published versions of templates.
type TemplatesClient struct{ client *Client }

// Templates returns the TemplatesClient.
func (c *Client) Templates() TemplatesClient { return TemplatesClient{c} }

// List lists the versions that match a label selector.
func (c TemplatesClient) List(ctx context.Context, selector string) ([]v1.Template, error) {
	return list[v1.Template](ctx, c.client, "templates", selector)
}

// Get gets a version, or the newest if version is 0.
func (c TemplatesClient) Get(ctx context.Context, name string, version int) (*v1.Template, error) {
	return fetch[v1.Template](ctx, c.client, http.MethodGet, at("templates", name)+"?version="+strconv.Itoa(version), nil)
}

// Export gets a version, or all if version is 0, as one file.
func (c TemplatesClient) Export(ctx context.Context, name string, version int) (*v1.YAMLText, error) {
	return fetch[v1.YAMLText](ctx, c.client, http.MethodGet, at("templates", name)+"/export?version="+strconv.Itoa(version), nil)
}

// Delete deletes a version, or all if version is 0.
func (c TemplatesClient) Delete(ctx context.Context, name string, version int) error {
	return c.client.send(ctx, http.MethodDelete, at("templates", name)+"?version="+strconv.Itoa(version), nil)
}

// Withdraw lets no more clusters move to a version.
func (c TemplatesClient) Withdraw(ctx context.Context, name string, version int) error {
	return c.client.send(ctx, http.MethodPost, fmt.Sprintf("%s/versions/%d/withdraw", at("templates", name), version), nil)
}

// Restore makes a withdrawn version available again.
func (c TemplatesClient) Restore(ctx context.Context, name string, version int) error {
	return c.client.send(ctx, http.MethodPost, fmt.Sprintf("%s/versions/%d/restore", at("templates", name), version), nil)
}

// Compare compares two versions of a template.
func (c TemplatesClient) Compare(ctx context.Context, name string, from, to int) (*v1.TemplateComparison, error) {
	return fetch[v1.TemplateComparison](ctx, c.client, http.MethodGet, fmt.Sprintf("%s/diff?from=%d&to=%d", at("templates", name), from, to), nil)
}

// CatalogsClient reads and manages catalogs.
type CatalogsClient struct{ client *Client }

// Catalogs returns the CatalogsClient.
func (c *Client) Catalogs() CatalogsClient { return CatalogsClient{c} }

// List lists the catalogs that match a label selector.
func (c CatalogsClient) List(ctx context.Context, selector string) ([]v1.Catalog, error) {
	return list[v1.Catalog](ctx, c.client, "catalogs", selector)
}

// Get gets a catalog.
func (c CatalogsClient) Get(ctx context.Context, name string) (*v1.Catalog, error) {
	return fetch[v1.Catalog](ctx, c.client, http.MethodGet, at("catalogs", name), nil)
}

// Delete deletes a catalog.
func (c CatalogsClient) Delete(ctx context.Context, name string) error {
	return c.client.send(ctx, http.MethodDelete, at("catalogs", name), nil)
}

// Restore brings back an archived catalog.
func (c CatalogsClient) Restore(ctx context.Context, name string) error {
	return c.client.send(ctx, http.MethodPost, at("catalogs", name)+"/restore", nil)
}

// ReleaseRecord frees a record that a forgotten cluster holds, or that a cluster is leaving.
func (c CatalogsClient) ReleaseRecord(ctx context.Context, catalog, record string) error {
	return c.client.send(ctx, http.MethodPost, at("catalogs", catalog)+"/records/"+url.PathEscape(record)+"/release", nil)
}

// ProfilesClient reads cluster profiles and their Secrets.
type ProfilesClient struct{ client *Client }

// Profiles returns the ProfilesClient.
func (c *Client) Profiles() ProfilesClient { return ProfilesClient{c} }

// List lists the profiles that match a label selector.
func (c ProfilesClient) List(ctx context.Context, selector string) ([]v1.Profile, error) {
	return list[v1.Profile](ctx, c.client, "profiles", selector)
}

// Get gets a profile.
func (c ProfilesClient) Get(ctx context.Context, name string) (*v1.Profile, error) {
	return fetch[v1.Profile](ctx, c.client, http.MethodGet, at("profiles", name), nil)
}

// ListSecrets lists the Secrets of profiles.
func (c ProfilesClient) ListSecrets(ctx context.Context) (*v1.List[v1.ManifestSecret], error) {
	return fetch[v1.List[v1.ManifestSecret]](ctx, c.client, http.MethodGet, "/v1/secrets", nil)
}

// PoliciesClient reads rollout policies.
type PoliciesClient struct{ client *Client }

// Policies returns the PoliciesClient.
func (c *Client) Policies() PoliciesClient { return PoliciesClient{c} }

// List lists the rollout policies that match a label selector.
func (c PoliciesClient) List(ctx context.Context, selector string) ([]v1.PolicyDocument, error) {
	return list[v1.PolicyDocument](ctx, c.client, "policies", selector)
}

// Get gets a rollout policy.
func (c PoliciesClient) Get(ctx context.Context, name string) (*v1.PolicyDocument, error) {
	return fetch[v1.PolicyDocument](ctx, c.client, http.MethodGet, at("policies", name), nil)
}

// DocumentsClient has the calls that serve several kinds of document.
type DocumentsClient struct{ client *Client }

// Documents returns the DocumentsClient.
func (c *Client) Documents() DocumentsClient { return DocumentsClient{c} }

// Delete deletes a policy, a profile, a Secret or a Git source.
func (c DocumentsClient) Delete(ctx context.Context, ref v1.DocumentRef) error {
	return c.client.send(ctx, http.MethodDelete, at(ref.Kind.Info().Plural, ref.Name), nil)
}

// ListManaged lists the documents that sources manage.
func (c DocumentsClient) ListManaged(ctx context.Context, search v1.ManagedSearch) (*v1.List[v1.ManagedDocument], error) {
	return fetch[v1.List[v1.ManagedDocument]](ctx, c.client, http.MethodGet, "/v1/managed?"+query(search), nil)
}

// Detach leaves a document to nobody. If a source is given, it does so only if that manages it.
func (c DocumentsClient) Detach(ctx context.Context, ref v1.DocumentRef, source string) error {
	return c.client.send(ctx, http.MethodDelete, at("managed/"+string(ref.Kind), ref.Name)+"?source="+url.QueryEscape(source), nil)
}
