package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// call sends a request and reads its reply, which is nil for a 204. A refusal is a v1.Problems or a *v1.Error.
func call[Out any](ctx context.Context, c *Client, method, path string, body any) (*Out, error) {
	response, err := c.do(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // All that matters has been read.
	return readReply[Out](c, response)
}

func readReply[Out any](c *Client, response *http.Response) (*Out, error) {
	switch response.StatusCode {
	case http.StatusNoContent:
		return nil, nil
	case http.StatusOK:
		out := new(Out)
		if err := json.NewDecoder(response.Body).Decode(out); err != nil {
			return nil, fmt.Errorf("read the reply of %s: %w", c.base, err)
		}
		return out, nil
	default:
		return nil, c.refusal(response)
	}
}

// refusal returns the error that a reply stands for. A proxy's reply may have no body of the API's.
func (c *Client) refusal(response *http.Response) error {
	refusal := &v1.Error{}
	if err := json.NewDecoder(response.Body).Decode(refusal); err != nil || refusal.Detail == "" {
		refusal.Detail = c.base + " answers " + response.Status
		if response.StatusCode == http.StatusBadRequest && strings.HasPrefix(c.base, "http://") {
			refusal.Detail += "; if it speaks TLS, use https"
		}
	}
	refusal.Status = response.StatusCode
	return errorOf(refusal)
}

func errorOf(refusal *v1.Error) error {
	if len(refusal.Problems) > 0 {
		return refusal.Problems
	}
	return refusal
}

// do sends a request. The caller closes the body of the reply.
func (c *Client) do(ctx context.Context, method, path string, body any) (*http.Response, error) {
	request, err := c.newRequest(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	return c.roundTrip(request)
}

// newRequest returns one with the caller's token and workspace.
func (c *Client) newRequest(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
	}
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &content)
	if err != nil {
		return nil, fmt.Errorf("make the request: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if c.workspace != "" {
		request.Header.Set(v1.WorkspaceHeader, c.workspace)
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.http.Load().Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	return response, nil
}

func (c *Client) unreachable(err error) error {
	wrapped, ok := errors.AsType[*url.Error](err)
	if ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("reach %s: %w; give its CA with --ca-file or SLIPWAY_CA_FILE", c.base, err)
	}
	return fmt.Errorf("reach %s: %w", c.base, err)
}

// fetch is call for a request whose reply has a body.
func fetch[Out any](ctx context.Context, c *Client, method, path string, body any) (*Out, error) {
	return required(call[Out](ctx, c, method, path, body))
}

func required[Out any](out *Out, err error) (*Out, error) {
	if err == nil && out == nil {
		return nil, errors.New("the server's reply is empty")
	}
	return out, err
}

// send is call for a request whose reply does not matter.
func (c *Client) send(ctx context.Context, method, path string, body any) error {
	_, err := call[struct{}](ctx, c, method, path, body)
	return err
}

func list[T any](ctx context.Context, c *Client, kind, selector string) ([]T, error) {
	reply, err := fetch[v1.List[T]](ctx, c, http.MethodGet, "/v1/"+kind+"?selector="+url.QueryEscape(selector), nil)
	if err != nil {
		return nil, err
	}
	return reply.Items, nil
}

// query encodes the fields of some structs that have a query tag, and are not zero.
func query(structs ...any) string {
	values := url.Values{}
	for _, s := range structs {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(s)) {
			value := reflect.ValueOf(s).FieldByIndex(field.Index)
			name := field.Tag.Get("query")
			t, ok := value.Interface().(time.Time)
			if ok && !t.IsZero() {
				values.Set(name, t.Format(time.RFC3339Nano))
			} else if name != "" && !value.IsZero() {
				values.Set(name, fmt.Sprint(value))
			}
		}
	}
	return values.Encode()
}

func at(kind, name string) string { return "/v1/" + kind + "/" + url.PathEscape(name) }
