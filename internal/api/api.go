// Package api is the HTTP door to the fleet. It translates, and decides nothing.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/tree"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Limits on a request's body.
const (
	maxBodyBytes    = 256 << 20
	maxReportBytes  = 16 << 20
	bodyReadTimeout = 2 * time.Minute
)

type server struct {
	fleet *fleet.Fleet
	log   *slog.Logger
	api   huma.API
	// stopping ends the long polls, which would otherwise hold up a shutdown.
	stopping context.Context
}

// New returns the handler of all routes. Long polls end when stopping does.
func New(stopping context.Context, f *fleet.Fleet, log *slog.Logger, version string) http.Handler {
	mux := http.NewServeMux()
	s := &server{fleet: f, log: log, stopping: stopping, api: humago.New(mux, config(version))}
	s.planRoutes()
	s.rolloutRoutes()
	s.clusterRoutes()
	s.libraryRoutes()
	s.agentRoutes()
	return s.observe(mux)
}

func config(version string) huma.Config {
	c := huma.DefaultConfig("Slipway", version)
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "/v1/openapi", "", "", nil
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	c.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	c.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[tree.Node](), reflect.TypeFor[json.RawMessage]())
	// Objects go to the agent byte for byte, because its checksum covers them.
	exact := huma.Format{Unmarshal: json.Unmarshal, Marshal: func(w io.Writer, v any) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	}}
	c.Formats = map[string]huma.Format{"application/json": exact, "json": exact}
	return c
}

// schemaName keeps apart the types that packages name alike, such as a form's Field and a plan's.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, owner := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if owner == "wire" || owner == "v2" || owner == "." || strings.EqualFold(owner, name) {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}

type callerKey struct{}

// caller is the owner of the request's token, with the token.
type caller struct {
	auth.Caller
	token string
}

// reply is a response with a body, or 204 if that is nil.
type reply[T any] struct {
	Status int
	Body   *T
}

// none is the body of a reply that has none.
type none struct{}

// route registers an operation, given as "METHOD /path". The path decides the
// role, and the token is checked before the body is read.
func route[In, Out any](s *server, pattern, id, summary string, handle func(context.Context, caller, *In) (*Out, error)) {
	method, route, _ := strings.Cut(pattern, " ")
	op := huma.Operation{
		OperationID: id, Method: method, Path: route, Summary: summary,
		Security: []map[string][]string{{"token": {}}}, Middlewares: huma.Middlewares{s.require(auth.Admin)},
		MaxBodyBytes: maxBodyBytes, BodyReadTimeout: bodyReadTimeout,
		// The fleet checks documents, with their lines; and a newer client may send fields that this server does not know.
		SkipValidateBody: true,
	}
	if strings.HasPrefix(route, "/agent_api/") {
		op.Middlewares, op.MaxBodyBytes = huma.Middlewares{s.require(auth.Agent)}, maxReportBytes
	}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		by, _ := ctx.Value(callerKey{}).(caller)
		switch out, err := handle(ctx, by, in); {
		case err != nil:
			return nil, s.translate(id, err)
		case out == nil:
			return &reply[Out]{Status: http.StatusNoContent}, nil
		default:
			return &reply[Out]{Status: http.StatusOK, Body: out}, nil
		}
	})
}

func (s *server) require(role auth.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		token := strings.TrimPrefix(ctx.Header("Authorization"), "Bearer ")
		owner, err := s.fleet.Authenticate(ctx.Context(), token, role)
		if err != nil {
			refused := s.translate("authenticate", err)
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			_ = huma.WriteErr(s.api, ctx, refused.Status, refused.Detail) // The caller has gone.
			return
		}
		next(huma.WithValue(ctx, callerKey{}, caller{owner, token}))
	}
}

func (s *server) translate(operation string, err error) *wire.Error {
	if translated, ok := errors.AsType[*wire.Error](err); ok {
		return translated
	}
	if problems, ok := errors.AsType[problem.List](err); ok {
		return &wire.Error{Status: http.StatusUnprocessableEntity, Detail: "the documents have errors", Problems: problems}
	}
	for reason, status := range map[error]int{
		fleet.ErrUnauthenticated: http.StatusUnauthorized,
		fleet.ErrForbidden:       http.StatusForbidden,
		fleet.ErrNotFound:        http.StatusNotFound,
		fleet.ErrConflict:        http.StatusConflict,
		fleet.ErrInvalid:         http.StatusBadRequest,
		context.Canceled:         http.StatusServiceUnavailable,
	} {
		if errors.Is(err, reason) {
			return &wire.Error{Status: status, Detail: err.Error()}
		}
	}
	s.log.Error("request failed", "operation", operation, "error", err)
	return &wire.Error{Status: http.StatusInternalServerError, Detail: "the server failed; its log has the cause"}
}
