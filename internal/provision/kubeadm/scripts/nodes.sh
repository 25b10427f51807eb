within 120 kubectl --request-timeout 10s get nodes -o json > nodes.json || fail "the API server does not answer: $(cat nodes.json)"
tell nodes < nodes.json
kubectl -n slipway-system get deployment slipway-agent --ignore-not-found -o name | tell agent
