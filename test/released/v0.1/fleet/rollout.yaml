# Choose it with --policy staged. A policy named "default" would apply unasked.
apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata: {name: staged}
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10s}
    - {name: staging, selector: {matchLabels: {env: staging}}, soak: 10s}
    - {name: production, batch: 25%, approval: manual}
  timeout: 5m
