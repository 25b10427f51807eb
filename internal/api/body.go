package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/semaphore"

	"github.com/slipway-fleet/slipway/internal/tree"
	"github.com/slipway-fleet/slipway/internal/wire"
)

const (
	// maxBodyValues bounds the JSON values of a body, each of which takes about a hundred bytes once it is decoded.
	maxBodyValues = 8_000_000
	// A body within maxBodyBytes and smallBodyValues never waits for memory.
	smallBodyValues = 50_000
	bodyChunkBytes  = 32 << 10
)

// bodyPool bounds the large bodies that are in memory at once, to as much as the largest may be.
type bodyPool struct{ bytes, values *semaphore.Weighted }

func newBodyPool() bodyPool {
	return bodyPool{semaphore.NewWeighted(maxPlanBytes), semaphore.NewWeighted(maxBodyValues)}
}

// limitBody reads a body that may be large, and refuses it before it is decoded if it exceeds a limit.
// Tokens that can only plan have a pool of their own, so they hold up no change.
func (s *server) limitBody(limit int64) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		body := &largeBody{pool: s.bodies, limit: limit}
		if callerOf(ctx.Context()).PlanOnly() {
			body.pool = s.planOnlyBodies
		}
		defer body.release()
		request, _ := humago.Unwrap(ctx)
		if err := body.read(ctx, request); err != nil {
			refused, ok := errors.AsType[*wire.Error](err)
			if !ok {
				refused = &wire.Error{Status: http.StatusRequestTimeout, Detail: err.Error()}
			}
			_ = huma.WriteErr(s.api, ctx, refused.Status, refused.Detail) // The caller has gone.
			return
		}
		request.Body = io.NopCloser(&body.chunks)
		next(ctx)
	}
}

// largeBody is one request's, with its share of a pool.
type largeBody struct {
	pool                  bodyPool
	limit                 int64
	heldBytes, heldValues int64
	chunks                net.Buffers
	shape                 jsonShape
}

func tooLarge(format string, args ...any) error {
	return &wire.Error{Status: http.StatusRequestEntityTooLarge, Detail: "the request exceeds the limit of " + fmt.Sprintf(format, args...)}
}

func (b *largeBody) read(ctx huma.Context, request *http.Request) error {
	if request.ContentLength > b.limit {
		return tooLarge("%d MiB", b.limit>>20)
	}
	_ = ctx.SetReadDeadline(time.Now().Add(bodyReadTimeout)) // Every real connection takes one.
	for size := int64(0); ; {
		chunk, err := io.ReadAll(io.LimitReader(request.Body, bodyChunkBytes))
		if err != nil {
			return fmt.Errorf("read the request: %w", err)
		}
		b.chunks, size = append(b.chunks, chunk), size+int64(len(chunk))
		b.shape.scan(chunk)
		switch {
		case size > b.limit:
			return tooLarge("%d MiB", b.limit>>20)
		case b.shape.values > maxBodyValues:
			return tooLarge("%d values", maxBodyValues)
		case b.shape.longestList > tree.MaxItems:
			return tooLarge("%d items in a list", tree.MaxItems)
		case len(chunk) < bodyChunkBytes:
			return b.reserveValues(ctx.Context())
		case size > maxBodyBytes && b.heldBytes == 0:
			if err := b.reserveBytes(ctx, request.ContentLength); err != nil {
				return err
			}
		}
	}
}

func (b *largeBody) reserveBytes(ctx huma.Context, length int64) error {
	if length < 0 {
		length = b.limit
	}
	_ = ctx.SetReadDeadline(time.Time{}) // The wait is not the client's fault.
	if err := b.pool.bytes.Acquire(ctx.Context(), length); err != nil {
		return fmt.Errorf("wait for other large requests: %w", err)
	}
	b.heldBytes = length
	_ = ctx.SetReadDeadline(time.Now().Add(bodyReadTimeout))
	return nil
}

func (b *largeBody) reserveValues(ctx context.Context) error {
	if b.shape.values <= smallBodyValues {
		return nil
	}
	if err := b.pool.values.Acquire(ctx, b.shape.values); err != nil {
		return fmt.Errorf("wait for other large requests: %w", err)
	}
	b.heldValues = b.shape.values
	return nil
}

func (b *largeBody) release() {
	b.pool.bytes.Release(b.heldBytes)
	b.pool.values.Release(b.heldValues)
}

// jsonShape measures JSON as it arrives.
type jsonShape struct {
	values      int64
	longestList int
	// open has an entry for each open bracket: a list's items so far, or 0 for an object.
	open            []int
	quoted, escaped bool
}

func (s *jsonShape) scan(chunk []byte) {
	for _, c := range chunk {
		switch last := len(s.open) - 1; {
		case s.escaped:
			s.escaped = false
		case c == '"':
			s.quoted = !s.quoted
		case s.quoted:
			s.escaped = c == '\\'
		case c == '[':
			s.open, s.values = append(s.open, 1), s.values+1
		case c == '{':
			s.open, s.values = append(s.open, 0), s.values+1
		case last < 0:
		case c == ']' || c == '}':
			s.open = s.open[:last]
		case c == ',':
			if s.values++; s.open[last] > 0 {
				s.open[last]++
				s.longestList = max(s.longestList, s.open[last])
			}
		}
	}
}
