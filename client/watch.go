package client

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
)

// Watch tells whenever something may have changed in the workspace, until the connection ends.
func (c *Client) Watch(ctx context.Context, changed func()) error {
	response, err := c.do(ctx, http.MethodGet, "/v1/events", nil)
	if err != nil {
		return err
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
