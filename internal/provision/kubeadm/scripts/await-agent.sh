kubectl -n slipway-system rollout status deployment/slipway-agent --timeout 5m ||
  fail "the agent does not start: $(kubectl -n slipway-system get pods --no-headers 2>&1)"
