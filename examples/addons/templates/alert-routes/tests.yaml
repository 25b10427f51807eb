apiVersion: slipway.dev/v1
kind: TemplateTest
metadata: {name: production-alerts-go-to-on-call}
spec:
  addon: alert-routes
  cluster: {name: oslo-1, labels: {env: production}}
  expect:
    objects:
      - {kind: ConfigMap, name: alert-routes, fields: {/data/receiver: on-call}}
