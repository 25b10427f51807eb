package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// streamCheck is how often a stream's token is checked again, and the stream shows a proxy that it is alive.
const streamCheck = 15 * time.Second

func (s *server) eventRoute() {
	op := s.operation("GET /v1/events", "watch", "Stream what changes in the workspace, as server-sent events whose data is a kind and a name")
	op.Responses["200"] = &huma.Response{Description: "Each event's data", Content: map[string]*huma.MediaType{
		"text/event-stream": described[v1.ChangeEvent](s, "").Content["application/json"],
	}}
	huma.Register(s.api, op, func(ctx context.Context, _ *none) (*huma.StreamResponse, error) {
		if err := auth.Require(ctx, auth.Read); err != nil {
			return nil, s.translate(op.OperationID, err)
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			request, w := humago.Unwrap(ctx)
			_ = s.stream(ctx.Context(), w, s.credentials(request)) // The caller has gone, or has lost the right; it finds out which when it connects again.
		}}, nil
	})
}

func (s *server) stream(ctx context.Context, w http.ResponseWriter, given access.Credentials) error {
	ctx, cancel := s.untilStopping(ctx)
	defer cancel()
	w.Header().Set("Content-Type", "text/event-stream")
	control, checked := http.NewResponseController(w), time.Now()
	return s.Events.Watch(ctx, func(changes []v1.ChangeEvent) error {
		var text []byte
		if time.Since(checked) > streamCheck {
			caller, err := s.Access.Authenticate(ctx, given)
			if err != nil {
				return err
			}
			if err := caller.Require(auth.Read); err != nil {
				return err
			}
			checked, text = time.Now(), []byte(":\n\n")
		}
		for _, change := range changes {
			data, _ := json.Marshal(change) // It holds only strings.
			text = fmt.Appendf(text, "data: %s\n\n", data)
		}
		if text == nil {
			return nil
		}
		_ = control.SetWriteDeadline(time.Now().Add(4 * streamCheck)) // Without one, only the connection's end frees a stream that nobody reads.
		if _, err := w.Write(text); err != nil {
			return err
		}
		return control.Flush()
	})
}
