package client

import (
	"context"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// AddonsClient reads add-ons. A plan creates, changes or removes one.
type AddonsClient struct{ client *Client }

// Addons returns the AddonsClient.
func (c *Client) Addons() AddonsClient { return AddonsClient{c} }

// List lists the add-ons whose own labels match a selector.
func (c AddonsClient) List(ctx context.Context, selector string) ([]v1.Addon, error) {
	return list[v1.Addon](ctx, c.client, "addons", selector)
}

// Get gets an add-on, with its state in each cluster.
func (c AddonsClient) Get(ctx context.Context, name string) (*v1.Addon, error) {
	return fetch[v1.Addon](ctx, c.client, http.MethodGet, at("addons", name), nil)
}
