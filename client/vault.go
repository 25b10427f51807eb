package client

import (
	"context"
	"net/http"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// VaultClient is for the passwords that come from Vault.
type VaultClient struct{ client *Client }

// Vault returns the VaultClient.
func (c *Client) Vault() VaultClient { return VaultClient{c} }

// Status tells how they are doing.
func (c VaultClient) Status(ctx context.Context) (*v1.VaultStatus, error) {
	return fetch[v1.VaultStatus](ctx, c.client, http.MethodGet, "/v1/vault", nil)
}

// Retry has the value of a reference planned again, after its plan was stopped or a cluster could not take it.
func (c VaultClient) Retry(ctx context.Context, reference string) error {
	return c.client.send(ctx, http.MethodPost, "/v1/vault/retry", v1.VaultRetry{Reference: reference})
}
