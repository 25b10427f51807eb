package httpapi

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) vaultRoutes() {
	route(s, "GET /v1/vault", "get-vault", "Tell how the passwords that come from Vault are doing", simply(s.Vault.Status))
	route(s, "POST /v1/vault/retry", "retry-vault", "Plan a value from Vault again, after its plan was stopped",
		func(ctx context.Context, in *struct{ Body v1.VaultRetry }) (*none, error) {
			return nil, s.Vault.Retry(ctx, in.Body)
		})
}
