package httpapi

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (s *server) vaultRoutes() {
	route(s, "GET /v1/vault", "get-vault", "Tell how the passwords that come from Vault are doing", simply(s.Vault.Status))
	route(s, "POST /v1/vault/retry", "retry-vault", "Plan a value from Vault again, after its plan was stopped",
		func(ctx context.Context, in *struct{ Body v1.VaultRetry }) (*none, error) {
			return nil, s.Vault.Retry(ctx, in.Body)
		})
}

func (s *server) vaultMetrics() (gauges []prometheus.Collector) {
	for _, state := range []v1.VaultState{v1.VaultCurrent, v1.VaultUpdating, v1.VaultStopped, v1.VaultFailed} {
		options := prometheus.GaugeOpts{
			Name: "slipway_vault_references", Help: "References to Vault that clusters use, by state.", ConstLabels: prometheus.Labels{"state": string(state)},
		}
		gauges = append(gauges, prometheus.NewGaugeFunc(options, func() float64 { return float64(s.VaultPoller.Count(state)) }))
	}
	return gauges
}
