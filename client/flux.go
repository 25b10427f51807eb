package client

import (
	"context"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// FluxReleasesClient manages the imported releases of Flux.
type FluxReleasesClient struct{ client *Client }

// FluxReleases returns the FluxReleasesClient.
func (c *Client) FluxReleases() FluxReleasesClient { return FluxReleasesClient{c} }

// List lists those that are imported.
func (c FluxReleasesClient) List(ctx context.Context) (*v1.List[v1.FluxRelease], error) {
	return fetch[v1.List[v1.FluxRelease]](ctx, c.client, http.MethodGet, "/v1/flux-releases", nil)
}

// Import stores a release.
func (c FluxReleasesClient) Import(ctx context.Context, version string, files map[string]string) error {
	return c.client.send(ctx, http.MethodPut, at("flux-releases", version), v1.FluxManifests{Files: files})
}

// Delete deletes a release.
func (c FluxReleasesClient) Delete(ctx context.Context, version string) error {
	return c.client.send(ctx, http.MethodDelete, at("flux-releases", version), nil)
}
