package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/progress"
)

// progressInterval is how often a caller who has asked is told how far its plan has come.
const progressInterval = 200 * time.Millisecond

// planningRoute is route for a request that makes a plan. The progress goes on the request's own reply, so it needs
// no state that replicas share. A reply is a stream only from the first count on: a quick one keeps its status.
func planningRoute[In any](s *server, pattern, id, summary string, handle handler[In, v1.Plan]) {
	op := s.operation(pattern, id, summary)
	op.Responses["200"] = described[v1.Plan](s, "The plan. If Accept has "+v1.PlanStreamType+", a slow one comes as the last of a stream of updates.")
	op.Responses["200"].Content[v1.PlanStreamType] = described[v1.PlanUpdate](s, "").Content["application/json"]
	huma.Register(s.api, op, func(_ context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			request, w := humago.Unwrap(ctx)
			reply := &planReply{w: w, wantsProgress: strings.Contains(request.Header.Get("Accept"), v1.PlanStreamType)}
			plan, err := reply.await(ctx.Context(), func(ctx context.Context) (*v1.Plan, error) { return handle(ctx, in) })
			if err != nil {
				refused := s.translate(id, err)
				reply.end(refused.Status, refused, v1.PlanUpdate{Error: refused})
				return
			}
			reply.end(http.StatusOK, plan, v1.PlanUpdate{Plan: plan})
		}}, nil
	})
}

// planReply ignores a write that fails: the caller has gone, which ends the request's context.
type planReply struct {
	w                        http.ResponseWriter
	wantsProgress, streaming bool
}

// await makes the plan, and sends its progress meanwhile.
func (r *planReply) await(ctx context.Context, makePlan func(context.Context) (*v1.Plan, error)) (*v1.Plan, error) {
	if !r.wantsProgress {
		return makePlan(ctx)
	}
	ctx, meter := progress.WithMeter(ctx)
	made := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() { r.sendProgress(meter, made) })
	defer sending.Wait()
	defer close(made)
	return makePlan(ctx)
}

func (r *planReply) sendProgress(meter *progress.Meter, until <-chan struct{}) {
	ticks := time.Tick(progressInterval)
	for {
		select {
		case <-until:
			return
		case <-ticks:
		}
		if count, started := meter.Read(); started {
			r.send(v1.PlanUpdate{Progress: &count})
		}
	}
}

func (r *planReply) send(update v1.PlanUpdate) {
	if !r.streaming {
		r.w.Header().Set("Content-Type", v1.PlanStreamType)
		r.w.Header().Set("X-Accel-Buffering", "no") // Or nginx would hold the lines back.
		r.streaming = true
	}
	_ = encodeExactly(r.w, update)
	_ = http.NewResponseController(r.w).Flush()
}

// end sends the outcome: as the last update of a stream, or else as an ordinary reply.
func (r *planReply) end(status int, body any, last v1.PlanUpdate) {
	if r.streaming {
		r.send(last)
		return
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_ = encodeExactly(r.w, body)
}
