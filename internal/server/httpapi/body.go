package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const (
	// maxBodyValues bounds the JSON values of a body, each of which takes about a hundred bytes once it is decoded.
	maxBodyValues = 8_000_000
	// A body within these never waits for a large one.
	smallBodyBytes  = maxBodyBytes
	smallBodyValues = 50_000
	bodyChunkBytes  = 32 << 10
	// A body also weighs a value for so many of its bytes. If it has files, each byte may be part of a node of YAML.
	bytesPerValue     = maxPlanBytes / maxBodyValues
	valuesPerFileByte = 2
)

// limitBody reads a body that may be large, and refuses it before it is decoded if it exceeds a limit.
func (s *server) limitBody(limit int64) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		request, _ := humago.Unwrap(ctx)
		body := &largeBody{pools: s.bodies, by: auth.CallerOf(ctx.Context()), limit: limit}
		defer body.release()
		if err := body.read(ctx, request); err != nil {
			refused, ok := errors.AsType[*v1.Error](err)
			if !ok {
				refused = &v1.Error{Status: http.StatusRequestTimeout, Detail: err.Error()}
			}
			_ = huma.WriteErr(s.api, ctx, refused.Status, refused.Detail) // The caller has gone.
			return
		}
		request.Body = io.NopCloser(&body.chunks)
		next(ctx)
	}
}

// largeBody is one request's, with its share of the pools.
type largeBody struct {
	pools  *bodyPools
	by     auth.Caller
	limit  int64
	size   atomic.Int64
	chunks net.Buffers
	shape  jsonShape
	// held gives back what the request has reserved.
	held []func()
}

func tooLarge(format string, args ...any) error {
	return &v1.Error{Status: http.StatusRequestEntityTooLarge, Detail: "the request exceeds the limit of " + fmt.Sprintf(format, args...)}
}

// pool goes by what has been read so far.
func (b *largeBody) pool() *bodyPool {
	switch {
	case b.by.PlanOnly:
		return b.pools.planOnly
	case b.shape.emergency && b.by.May(auth.DeclareEmergency):
		return b.pools.emergency
	}
	return b.pools.ordinary
}

func (b *largeBody) read(ctx huma.Context, request *http.Request) error {
	if request.ContentLength > b.limit {
		return tooLarge("%d MiB", b.limit>>20)
	}
	unreserved := int64(maxBodyBytes)
	if request.ContentLength > maxBodyBytes {
		unreserved = 0 // It waits with no more than its first chunk.
	} else if b.by.PlanOnly {
		release, err := b.pools.admitSmall(ctx.Context(), b.by.Token)
		if err != nil {
			return err
		}
		b.held = append(b.held, release)
	}
	_ = ctx.SetReadDeadline(time.Now().Add(bodyReadTimeout)) // Every real connection takes one.
	ended, err := b.readPast(request.Body, unreserved)
	if err == nil && !ended {
		err = b.readRest(ctx, request)
	}
	if err != nil {
		return err
	}
	return b.reserveValues(ctx.Context())
}

// readPast reads until the body ends, or has more than so many bytes.
func (b *largeBody) readPast(body io.Reader, bytes int64) (ended bool, _ error) {
	for b.size.Load() <= bytes {
		chunk, err := io.ReadAll(io.LimitReader(body, bodyChunkBytes))
		if err != nil {
			return false, fmt.Errorf("read the request: %w", err)
		}
		b.chunks = append(b.chunks, chunk)
		b.shape.scan(chunk)
		switch size := b.size.Add(int64(len(chunk))); {
		case size > b.limit:
			return false, tooLarge("%d MiB", b.limit>>20)
		case b.shape.values > maxBodyValues:
			return false, tooLarge("%d values", maxBodyValues)
		case b.shape.longestList > tree.MaxItems:
			return false, tooLarge("%d items in a list", tree.MaxItems)
		case len(chunk) < bodyChunkBytes:
			return true, nil
		}
	}
	return false, nil
}

// readRest waits until there is room for the whole body.
func (b *largeBody) readRest(ctx huma.Context, request *http.Request) error {
	pool, length := b.pool(), request.ContentLength
	if length < 0 {
		length = b.limit
	}
	_ = ctx.SetReadDeadline(time.Time{}) // The wait is not the client's fault.
	if err := pool.reserveBytes(ctx.Context(), length); err != nil {
		return fmt.Errorf("wait for other large requests: %w", err)
	}
	b.held = append(b.held, func() { pool.bytes.Release(length) })
	_ = ctx.SetReadDeadline(time.Now().Add(bodyReadTimeout))
	slow := false
	stop := pool.watchUpload(&b.size, func() {
		slow = true
		_ = ctx.SetReadDeadline(time.Now())
	})
	_, err := b.readPast(request.Body, b.limit)
	stop()
	if slow {
		return fmt.Errorf("the upload is below the limit of %d MiB a second while other large requests wait; send it again", slowestUpload>>20)
	}
	return err
}

// reserveValues waits until there is room for what the body becomes when it is decoded, and its files are parsed.
func (b *largeBody) reserveValues(ctx context.Context) error {
	size := b.size.Load()
	if b.shape.values <= smallBodyValues && size <= smallBodyBytes {
		return nil
	}
	pool, weight := b.pool().values, b.shape.weight(size)
	if err := pool.Acquire(ctx, weight); err != nil {
		return fmt.Errorf("wait for other large requests: %w", err)
	}
	b.held = append(b.held, func() { pool.Release(weight) })
	return nil
}

func (b *largeBody) release() {
	for _, release := range b.held {
		release()
	}
}

// jsonShape measures JSON as it arrives.
type jsonShape struct {
	values      int64
	longestList int
	// open has an entry for each open bracket: a list's items so far, or 0 for an object.
	open            []int
	quoted, escaped bool
	// field is the start of the current field of the outermost object, without spaces and in lower case.
	field []byte
	// emergency tells that the body asks for one, and hasFiles that it may have some for the server to parse.
	emergency, hasFiles bool
}

// weight returns the share of a pool's values that a body of so many bytes takes.
func (s *jsonShape) weight(size int64) int64 {
	weight := s.values + size/bytesPerValue
	if s.hasFiles {
		weight += size * valuesPerFileByte
	}
	return min(weight, maxBodyValues)
}

// noteField follows the fields of the outermost object. A key with an escape could be any.
func (s *jsonShape) noteField(c byte) {
	const longest = len(`"emergency":true`)
	switch {
	case c == ',' && !s.quoted:
		s.field = s.field[:0]
	case c > ' ' && len(s.field) < longest:
		s.field = append(s.field, byte(unicode.ToLower(rune(c))))
		switch string(s.field) {
		case `"emergency":true`:
			s.emergency = true
		case `"files"`, `"records"`, `"draft"`:
			s.hasFiles = true
		}
		if (c == '\\' || c > unicode.MaxASCII) && !slices.Contains(s.field, ':') {
			s.hasFiles = true
		}
	}
}

func (s *jsonShape) scan(chunk []byte) {
	for _, c := range chunk {
		if len(s.open) == 1 {
			s.noteField(c)
		}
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
