package client

import (
	"context"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// FluxReleases lists those that are imported.
func (c *Client) FluxReleases(ctx context.Context) (*v1.List[v1.FluxRelease], error) {
	return fetch[v1.List[v1.FluxRelease]](ctx, c, http.MethodGet, "/v1/flux-releases", nil)
}

// ImportFlux stores a release.
func (c *Client) ImportFlux(ctx context.Context, version string, files flux.Files) error {
	return c.send(ctx, http.MethodPut, at("flux-releases", version), v1.FluxManifests{Files: files})
}

// DeleteFlux deletes a release.
func (c *Client) DeleteFlux(ctx context.Context, version string) error {
	return c.send(ctx, http.MethodDelete, at("flux-releases", version), nil)
}
