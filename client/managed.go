package client

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// Managed lists the documents that sources manage.
func (c *Client) Managed(ctx context.Context, search v1.ManagedSearch) (*v1.List[v1.Managed], error) {
	return fetch[v1.List[v1.Managed]](ctx, c, http.MethodGet, "/v1/managed?"+query(search), nil)
}

// Detach leaves a document to nobody. If a source is given, it does so only if that manages it.
func (c *Client) Detach(ctx context.Context, ref plan.Ref, source string) error {
	return c.send(ctx, http.MethodDelete, at("managed/"+string(ref.Kind), ref.Name)+"?source="+url.QueryEscape(source), nil)
}

// Watch tells whenever something may have changed in the workspace, until the connection ends.
func (c *Client) Watch(ctx context.Context, changed func()) error {
	request, err := c.request(ctx, http.MethodGet, "/v1/events", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Load().Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", c.base, response.Status)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "data:") {
			changed()
		}
	}
	return lines.Err()
}
