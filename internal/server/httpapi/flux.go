package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

const importFlux = "PUT /v1/flux-releases/{name}"

func (s *server) fluxRoutes() {
	route(s, "GET /v1/flux-releases", "list-flux-releases", "List the releases of Flux that are imported",
		func(ctx context.Context, f *fleet.Fleet, in *v1.Page) (*v1.List[v1.FluxRelease], error) {
			releases, err := f.FluxReleases(ctx)
			return paging(*in, releases, err)
		})
	route(s, importFlux, "import-flux-release", "Store the manifests of a release, named by its version", byNameWith((*fleet.Fleet).ImportFlux))
	route(s, "DELETE /v1/flux-releases/{name}", "delete-flux-release", "Delete a release that no cluster runs", doing((*fleet.Fleet).DeleteFlux))
}
