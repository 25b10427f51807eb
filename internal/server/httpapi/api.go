// Package httpapi has the HTTP handlers of the services. It translates, and decides nothing.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/klauspost/compress/gzhttp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/console"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/services"
)

// Limits on a request's body.
const (
	maxPlanBytes    = 256 << 20
	maxDraftBytes   = 24 << 20 // The largest template, in base64.
	maxReportBytes  = 16 << 20
	maxBodyBytes    = 1 << 20
	bodyReadTimeout = 2 * time.Minute
)

// Config is what the routes need.
type Config struct {
	*services.Services
	Log     *slog.Logger
	Version string
	OIDC    OIDC
}

type server struct {
	Config
	api      huma.API
	failures failures
	polls    atomic.Int64
	bodies   *bodyPools
	// stopping ends the long polls and the streams, which would otherwise hold up a shutdown.
	stopping context.Context
}

// New returns the handler of all routes. Long polls and streams end when stopping does.
func New(stopping context.Context, config Config) http.Handler {
	s, mux := newServer(config)
	s.stopping = stopping
	signIns{s}.routes(mux)
	s.webhookRoute(mux)
	console.Routes(mux)
	outer := http.NewServeMux()
	outer.Handle("/", mux)
	outer.Handle(overview, gzhttp.GzipHandler(mux))
	routes := http.NewCrossOriginProtection().Handler(s.observe(outer))
	return longPolls{s}.holdPolls(limitAgentCalls(routes))
}

// Description returns the OpenAPI description, which is the same for every build.
func Description() string {
	s, _ := newServer(Config{Services: &services.Services{}, Version: "v1"})
	text, _ := json.MarshalIndent(s.api.OpenAPI(), "", " ") // The server sends the same.
	return string(text) + "\n"
}

func newServer(config Config) (*server, *http.ServeMux) {
	mux := http.NewServeMux()
	s := &server{Config: config, api: humago.New(mux, description(config.Version))}
	s.bodies = newBodyPools()
	for _, add := range []func(){
		s.planRoutes, s.sourceRoutes, s.gitSourceRoutes, s.rolloutRoutes, s.clusterRoutes, s.chartTestRoutes, s.machineRoutes,
		s.libraryRoutes, s.fluxRoutes, s.vaultRoutes, s.formRoutes, s.peopleRoutes, s.eventRoute, s.agentRoutes,
		commander{s}.libraryRoutes, commander{s}.clusterRoutes, signIns{s}.describeSignIn,
	} {
		add()
	}
	return s, mux
}

func description(version string) huma.Config {
	c := huma.DefaultConfig("Slipway", version)
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "/v1/openapi", "", "", nil
	c.Info.Description = "The header " + v1.WorkspaceHeader + " names a request's workspace. Without it, that is the token's own, or the default one."
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token": {Type: "http", Scheme: "bearer"}, "commander": {Type: "apiKey", In: "header", Name: commanderHeader},
	}
	c.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	c.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[v1.Node](), reflect.TypeFor[json.RawMessage]())
	exact := huma.Format{Unmarshal: json.Unmarshal, Marshal: encodeExactly}
	c.Formats = map[string]huma.Format{"application/json": exact, "json": exact}
	c.Transformers = []huma.Transformer{withoutEcho}
	return c
}

// encodeExactly writes JSON. Objects go to the agent byte for byte, because its checksum covers them.
func encodeExactly(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// withoutEcho takes the request's body out of huma's complaints about it: it may hold passwords, and replies end up in CI logs.
func withoutEcho(_ huma.Context, _ string, reply any) (any, error) {
	if complaints, ok := reply.(*huma.ErrorModel); ok {
		for _, complaint := range complaints.Errors {
			complaint.Value = nil
		}
	}
	return reply, nil
}

// schemaName gives the API's types the names under which they are published.
func schemaName(t reflect.Type, hint string) string {
	return v1.SchemaName(huma.DefaultSchemaNamer(t, hint))
}

// reply is a response with a body, or 204 if that is nil.
type reply[T any] struct {
	Status int
	Body   *T
}

// none is the body of a reply that has none.
type none struct{}

// operation describes a route, given as "METHOD /path". The path decides which
// kind of token it takes, and that is checked before the body is read.
func (s *server) operation(pattern, id, summary string) huma.Operation {
	method, route, _ := strings.Cut(pattern, " ")
	op := huma.Operation{
		OperationID: id, Method: method, Path: route, Summary: summary,
		Security: []map[string][]string{{"token": {}}}, Middlewares: huma.Middlewares{s.admit(pattern)},
		MaxBodyBytes: maxBodyBytes, BodyReadTimeout: bodyReadTimeout,
		// The planner checks documents, with their lines; and a newer client may send fields that this server does not know.
		SkipValidateBody: true,
		Responses:        map[string]*huma.Response{"default": described[v1.Error](s, "Refused or failed")},
	}
	switch {
	case pattern == createPlan || pattern == pushState:
		op.MaxBodyBytes = maxPlanBytes
	case strings.HasPrefix(route, previewPrefix) || pattern == importFlux:
		op.MaxBodyBytes = maxDraftBytes
	case strings.HasPrefix(route, agentPrefix):
		op.MaxBodyBytes = maxReportBytes
	case strings.HasPrefix(route, "/v1/rollouts"):
		op.Middlewares = append(op.Middlewares, s.awaitRollouts)
	case strings.HasPrefix(route, commanderPrefix):
		op.Security = []map[string][]string{{"commander": {}}}
	}
	if op.MaxBodyBytes >= maxDraftBytes {
		op.Middlewares = append(op.Middlewares, s.limitBody(op.MaxBodyBytes))
		op.BodyReadTimeout = -1 // A deadline that is set after the body has been read would cancel a long plan.
	}
	return op
}

// described describes a reply in JSON.
func described[T any](s *server, what string) *huma.Response {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	return &huma.Response{Description: what, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
}

// handler gets a context that has its caller.
type handler[In, Out any] = func(context.Context, *In) (*Out, error)

func route[In, Out any](s *server, pattern, id, summary string, handle handler[In, Out]) {
	huma.Register(s.api, s.operation(pattern, id, summary), func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, in)
		switch {
		case err != nil:
			return nil, s.translate(id, err)
		case out == nil:
			return &reply[Out]{Status: http.StatusNoContent}, nil
		default:
			return &reply[Out]{Status: http.StatusOK, Body: out}, nil
		}
	})
}

// untilStopping returns a context that ends with the server too.
func (s *server) untilStopping(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.stopping, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

func (s *server) translate(operation string, err error) *v1.Error {
	if translated, ok := errors.AsType[*v1.Error](err); ok {
		return translated
	}
	if problems, ok := errors.AsType[v1.Problems](err); ok {
		return &v1.Error{Status: http.StatusUnprocessableEntity, Detail: "the documents have errors", Problems: problems}
	}
	for reason, status := range map[error]int{
		refusal.ErrUnauthenticated: http.StatusUnauthorized,
		refusal.ErrForbidden:       http.StatusForbidden,
		refusal.ErrNotFound:        http.StatusNotFound,
		refusal.ErrConflict:        http.StatusConflict,
		refusal.ErrInvalid:         http.StatusBadRequest,
		context.Canceled:           http.StatusServiceUnavailable,
	} {
		if errors.Is(err, reason) {
			return &v1.Error{Status: status, Detail: err.Error()}
		}
	}
	s.Log.Error("request failed", "operation", operation, "error", err)
	if why := db.Outage(err); why != "" {
		return &v1.Error{Status: http.StatusServiceUnavailable, Detail: why}
	}
	return &v1.Error{Status: http.StatusInternalServerError, Detail: "the server failed; its log has the cause"}
}
