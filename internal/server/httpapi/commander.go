package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// Deckhouse Commander's integration API, as a second way to the same services. docs/commander.md lists what differs.
const (
	commanderPrefix = "/api/v1/"
	commanderHeader = "X-Auth-Token"
)

// commander has its routes.
type commander struct{ *server }

// commanderID makes the UUID that Commander would have for a thing that has only a name here.
func commanderID(parts ...any) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf([]byte("slipway.dev "), "%q", parts)).String()
}

func versionID(ref v1.TemplateRef) string  { return commanderID("version", ref.String()) }
func recordID(catalog, name string) string { return commanderID("record", catalog, name) }

// CommanderTemplate is a template with its versions.
type CommanderTemplate struct {
	ID        string             `json:"id"`
	Name      string             `json:"name"`
	Comment   string             `json:"comment"`
	Current   string             `json:"current_cluster_template_version_id"`
	Versions  []CommanderVersion `json:"cluster_template_versions"`
	CreatedAt time.Time          `json:"created_at"`
	UpdatedAt time.Time          `json:"updated_at"`
}

// CommanderVersion is one version.
type CommanderVersion struct {
	ID       string         `json:"id"`
	Name     string         `json:"name"`
	Comment  string         `json:"comment"`
	Template string         `json:"cluster_template_id"`
	Params   []v1.FormField `json:"params"`
}

// CommanderCatalog is a catalog without its records.
type CommanderCatalog struct {
	ID     string         `json:"id"`
	Name   string         `json:"name"`
	Slug   string         `json:"slug"`
	Params []v1.FormField `json:"params"`
}

// CommanderRecord is a record. Its cluster is null if it is free.
type CommanderRecord struct {
	ID      string   `json:"id"`
	Catalog string   `json:"catalog_id"`
	Cluster *string  `json:"cluster_id"`
	Values  *v1.Node `json:"values"`

	catalog, name string
}

type identified struct {
	ID string `path:"id"`
}

type replacing[T any] struct {
	ID   string `path:"id"`
	Body T
}

type lister[T any] func(context.Context) ([]T, error)

func (list lister[T]) all(ctx context.Context, _ *none) (*[]T, error) {
	items, err := list(ctx)
	return new(append([]T{}, items...)), err
}

func (list lister[T]) find(ctx context.Context, matches func(T) bool) (*T, error) {
	items, err := list(ctx)
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i], err
	}
	return nil, cmp.Or(err, error(noSuchID()))
}

func noSuchID() *v1.Error {
	return &v1.Error{Status: http.StatusNotFound, Detail: "nothing in this workspace has that id"}
}

// readable adds the routes that list the things of a kind and get one.
func readable[T any](s *server, kind string, list lister[T], id func(T) string) {
	route(s, "GET "+commanderPrefix+kind, "commander-list-"+kind, "List "+kind, list.all)
	route(s, "GET "+commanderPrefix+kind+"/{id}", "commander-get-"+kind, "Get one of "+kind,
		func(ctx context.Context, in *identified) (*T, error) {
			return list.find(ctx, func(item T) bool { return id(item) == in.ID })
		})
}

func (s commander) libraryRoutes() {
	readable(s.server, "cluster_templates", s.templates, func(t CommanderTemplate) string { return t.ID })
	readable(s.server, "catalogs", s.catalogs, func(c CommanderCatalog) string { return c.ID })
	readable(s.server, "records", s.records, func(r CommanderRecord) string { return r.ID })
	route(s.server, "POST /api/v1/records", "commander-create-record", "Create a record",
		func(ctx context.Context, in *struct{ Body CommanderRecord }) (*CommanderRecord, error) {
			catalog, err := lister[CommanderCatalog](s.catalogs).find(ctx, func(c CommanderCatalog) bool { return c.ID == in.Body.Catalog })
			if err := cmp.Or(auth.Require(ctx, auth.Publish), err); err != nil {
				return nil, err
			}
			return s.saveRecord(ctx, catalog.Slug, "record-"+strings.ToLower(rand.Text()[:10]), in.Body.Values)
		})
	route(s.server, "PUT /api/v1/records/{id}", "commander-update-record", "Replace a record's values",
		func(ctx context.Context, in *replacing[CommanderRecord]) (*CommanderRecord, error) {
			record, err := s.findRecord(ctx, in.ID)
			if err := cmp.Or(auth.Require(ctx, auth.Publish), err); err != nil {
				return nil, err
			}
			return s.saveRecord(ctx, record.catalog, record.name, in.Body.Values)
		})
	route(s.server, "DELETE /api/v1/records/{id}", "commander-delete-record", "Archive a record",
		func(ctx context.Context, in *identified) (*CommanderRecord, error) {
			record, err := s.findRecord(ctx, in.ID)
			if err = cmp.Or(auth.Require(ctx, auth.Publish), err); err == nil {
				_, err = s.Planner.Plan(ctx, v1.Change{Records: &v1.RecordEdits{Catalog: record.catalog, Archive: []string{record.name}}, Then: v1.ThenStart})
			}
			return record, err
		})
}

func (s commander) templates(ctx context.Context) (templates []CommanderTemplate, err error) {
	versions, err := s.Library.Templates(ctx, labels.Everything())
	for _, v := range versions {
		name := v.Metadata.Name
		if len(templates) == 0 || templates[len(templates)-1].Name != name {
			templates = append(templates, CommanderTemplate{ID: commanderID("template", name), Name: name, CreatedAt: v.Status.PublishedAt})
		}
		t := &templates[len(templates)-1]
		t.Versions = append(t.Versions, CommanderVersion{
			ID: versionID(v.Ref()), Name: fmt.Sprint(v.Spec.Version), Comment: v.Spec.Comment, Template: t.ID, Params: append([]v1.FormField{}, v.Spec.Parameters...),
		})
		if !v.Status.Withdrawn {
			t.Current, t.Comment, t.UpdatedAt = versionID(v.Ref()), v.Spec.Comment, v.Status.PublishedAt
		}
	}
	return templates, err
}

func (s commander) catalogs(ctx context.Context) (catalogs []CommanderCatalog, err error) {
	all, err := s.Library.Catalogs(ctx, labels.Everything())
	for _, c := range all {
		file := sheet.ForCommander(&c.CatalogDocument)
		catalogs = append(catalogs, CommanderCatalog{ID: commanderID("catalog", file.Slug), Name: file.Name, Slug: file.Slug, Params: file.Params})
	}
	return catalogs, err
}

func (s commander) records(ctx context.Context) (records []CommanderRecord, err error) {
	catalogs, err := s.Library.Catalogs(ctx, labels.Everything())
	if err != nil {
		return nil, err
	}
	ids, err := s.Clusters.IDs(ctx)
	for _, c := range catalogs {
		slug := c.Metadata.Name
		for i, r := range c.Spec.Records {
			record := CommanderRecord{ID: recordID(slug, r.Name), Catalog: commanderID("catalog", slug), Values: r.Values, catalog: slug, name: r.Name}
			if held := c.Status.Records[i].Holdings; len(held) > 0 && c.Spec.Use != "shared" {
				// One that is forgotten or not yet made has no UUID, but the record is not free.
				record.Cluster = new(cmp.Or(ids[held[0].Cluster], uuid.Nil.String()))
			}
			records = append(records, record)
		}
	}
	return records, err
}

func (s commander) findRecord(ctx context.Context, id string) (*CommanderRecord, error) {
	return lister[CommanderRecord](s.records).find(ctx, func(r CommanderRecord) bool { return r.ID == id })
}

func (s commander) saveRecord(ctx context.Context, catalog, name string, values *v1.Node) (*CommanderRecord, error) {
	if !values.Is(v1.MapNode) {
		return nil, &v1.Error{Status: http.StatusUnprocessableEntity, Detail: "values must be an object"}
	}
	content, err := json.Marshal(v1.Record{Name: name, Values: values})
	if err == nil {
		_, err = s.Planner.Plan(ctx, v1.Change{Records: &v1.RecordEdits{Catalog: catalog, Import: &v1.RecordFile{Name: "record.json", Content: content}}, Then: v1.ThenStart})
	}
	if err != nil {
		return nil, err
	}
	return s.findRecord(ctx, recordID(catalog, name))
}
