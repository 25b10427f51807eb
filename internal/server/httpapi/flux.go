package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const importFlux = "PUT /v1/flux-releases/{name}"

func (s *server) fluxRoutes() {
	route(s, "GET /v1/flux-releases", "list-flux-releases", "List the releases of Flux that are imported",
		func(ctx context.Context, in *v1.Page) (*v1.List[v1.FluxRelease], error) {
			releases, err := s.Library.FluxReleases(ctx)
			return pageOf(*in, releases, err)
		})
	route(s, importFlux, "import-flux-release", "Store the manifests of a release, named by its version", byNameWith(s.Library.ImportFlux))
	route(s, "DELETE /v1/flux-releases/{name}", "delete-flux-release", "Delete a release that no cluster runs", doing(s.Library.DeleteFlux))
}
