package httpapi

import (
	"cmp"
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const previewPrefix = "/v1/previews/"

// formRoutes serve whoever is editing something. They change nothing.
func (s *server) formRoutes() {
	type move struct {
		Name     string `path:"name"`
		Template string `query:"template" required:"true"`
		Version  int    `query:"version" required:"true"`
	}
	type migration struct {
		Name         string `path:"name"`
		Version      int    `path:"version"`
		FromTemplate string `query:"fromTemplate" doc:"By default the same template."`
		From         int    `query:"from" required:"true" doc:"The other version."`
	}
	type stored struct {
		Kind    v1.Kind `path:"kind" enum:"template,addon,catalog,profile,policy,source"`
		Name    string  `path:"name"`
		Version int     `query:"version" minimum:"0" doc:"A template's; by default the newest."`
	}
	route(s, "POST "+previewPrefix+"cluster", "preview-cluster", "Fill in a cluster's form, or try a draft of a template",
		func(ctx context.Context, in *struct{ Body v1.ClusterPreviewRequest }) (*v1.Preview, error) {
			return s.Planner.PreviewCluster(ctx, in.Body)
		})
	route(s, "POST "+previewPrefix+"record", "preview-record", "Fill in a record's form, or try a draft of a catalog",
		func(ctx context.Context, in *struct{ Body v1.RecordPreviewRequest }) (*v1.Preview, error) {
			return s.Planner.PreviewRecord(ctx, in.Body)
		})
	route(s, "GET /v1/clusters/{name}/moved", "get-moved", "Get a cluster's document as it would be written for another version",
		func(ctx context.Context, in *move) (*v1.ClusterDocument, error) {
			return s.Planner.Moved(ctx, in.Name, v1.TemplateRef{Name: in.Template, Version: in.Version})
		})
	route(s, "GET /v1/templates/{name}/versions/{version}/migration", "get-migration", "Get where the fields of another version go in this one",
		func(ctx context.Context, in *migration) (*v1.TemplateMigration, error) {
			from := v1.TemplateRef{Name: cmp.Or(in.FromTemplate, in.Name), Version: in.From}
			return s.Planner.Migration(ctx, from, v1.TemplateRef{Name: in.Name, Version: in.Version})
		})
	route(s, "GET /v1/documents/{kind}/{name}", "get-document", "Get a document as YAML to edit; a catalog comes without its records",
		func(ctx context.Context, in *stored) (*v1.YAMLText, error) {
			if in.Kind == v1.KindAddon {
				return s.Addons.Document(ctx, in.Name)
			}
			return s.Library.Document(ctx, v1.DocumentRef{Kind: in.Kind, Name: in.Name}, in.Version)
		})
}
