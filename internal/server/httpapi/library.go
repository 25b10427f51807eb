package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) libraryRoutes() {
	type versioned struct {
		Name    string `path:"name"`
		Version int    `query:"version" minimum:"0"`
	}
	type version struct {
		Name    string `path:"name"`
		Version int    `path:"version" minimum:"1"`
	}
	type comparison struct {
		Name string `path:"name"`
		From int    `query:"from" required:"true"`
		To   int    `query:"to" required:"true"`
	}
	type record struct {
		Name   string `path:"name"`
		Record string `path:"record"`
	}
	withdrawing := func(withdrawn bool) handler[version, none] {
		return func(ctx context.Context, in *version) (*none, error) {
			return nil, s.Library.SetWithdrawn(ctx, v1.TemplateRef(*in), withdrawn)
		}
	}
	route(s, "GET /v1/templates", "list-templates", "List template versions", listing(s.Library.Templates, func(t v1.Template) string { return t.Metadata.Name }))
	route(s, "GET /v1/templates/{name}", "get-template", "Get a version of a template, by default the newest",
		func(ctx context.Context, in *versioned) (*v1.Template, error) {
			return s.Library.Template(ctx, in.Name, in.Version)
		})
	route(s, "DELETE /v1/templates/{name}", "delete-template", "Delete a version of a template, by default all",
		func(ctx context.Context, in *versioned) (*none, error) {
			return nil, s.Library.DeleteTemplate(ctx, in.Name, in.Version)
		})
	route(s, "POST /v1/templates/{name}/versions/{version}/withdraw", "withdraw-version", "Let no more clusters move to a version", withdrawing(true))
	route(s, "POST /v1/templates/{name}/versions/{version}/restore", "restore-version", "Make a withdrawn version available again", withdrawing(false))
	route(s, "GET /v1/templates/{name}/diff", "compare-versions", "Compare two versions of a template",
		func(ctx context.Context, in *comparison) (*v1.TemplateComparison, error) {
			return s.Library.CompareVersions(ctx, in.Name, in.From, in.To)
		})
	route(s, "GET /v1/templates/{name}/export", "export-template", "Get a version, by default all, as one file with the fields of its catalogs",
		func(ctx context.Context, in *versioned) (*v1.YAMLText, error) {
			return s.Library.ExportTemplate(ctx, in.Name, in.Version)
		})
	route(s, "POST /v1/files/lookup", "look-up-files", "Tell which of some files of templates a change can name by their digests",
		func(ctx context.Context, in *struct{ Body v1.FileDigests }) (*v1.FileDigests, error) {
			return s.Library.StoredFiles(ctx, in.Body)
		})
	route(s, "GET /v1/addons", "list-addons", "List add-ons, with the versions that clusters have",
		listing(s.Addons.List, func(a v1.Addon) string { return a.Metadata.Name }))
	route(s, "GET /v1/addons/{name}", "get-addon", "Get an add-on, with its state in each cluster", byName(s.Addons.Get))
	route(s, "GET /v1/profiles", "list-profiles", "List profiles", listing(s.Library.Profiles, func(p v1.Profile) string { return p.Metadata.Name }))
	route(s, "GET /v1/profiles/{name}", "get-profile", "Get a profile", byName(s.Library.Profile))
	route(s, "DELETE /v1/profiles/{name}", "delete-profile", "Delete a profile that no cluster has", deleting(s.Library, v1.KindProfile))
	route(s, "GET /v1/secrets", "list-secrets", "List the Secrets of profiles, without what they hold", listing(s.Library.Secrets, func(s v1.ManifestSecret) string { return s.Name }))
	route(s, "DELETE /v1/secrets/{name}", "delete-secret", "Delete a Secret of profiles", deleting(s.Library, v1.KindSecret))
	route(s, "GET /v1/catalogs", "list-catalogs", "List catalogs", listing(s.Library.Catalogs, func(c v1.Catalog) string { return c.Metadata.Name }))
	route(s, "GET /v1/archived-catalogs", "list-archived-catalogs", "Name the catalogs that can be restored",
		func(ctx context.Context, in *v1.Page) (*v1.List[string], error) {
			names, err := s.Library.ArchivedCatalogs(ctx)
			return pageOf(*in, names, err)
		})
	route(s, "GET /v1/catalogs/{name}", "get-catalog", "Get a catalog", byName(s.Library.Catalog))
	route(s, "DELETE /v1/catalogs/{name}", "delete-catalog", "Archive a catalog", deleting(s.Library, v1.KindCatalog))
	route(s, "POST /v1/catalogs/{name}/restore", "restore-catalog", "Bring back an archived catalog", doing(s.Library.RestoreCatalog))
	route(s, "POST /v1/catalogs/{name}/records/{record}/release", "release-record", "Free a record that a forgotten cluster holds, or that a cluster is leaving",
		func(ctx context.Context, in *record) (*none, error) {
			return nil, s.Library.ReleaseRecord(ctx, in.Name, in.Record)
		})
}
