apiVersion: slipway.dev/v1
kind: Addon
metadata: {name: monitoring-namespace}
spec:
  template: {name: monitoring-namespace, version: 1}
  selector: {}
