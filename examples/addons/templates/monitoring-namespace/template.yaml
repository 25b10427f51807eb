apiVersion: slipway.dev/v1
kind: Template
metadata: {name: monitoring-namespace}
spec:
  version: 1
  comment: The namespace for monitoring, with a quota
  parameters:
    - {key: pods, type: number, title: Most pods, min: 1, default: 10}
  groups:
    - {name: namespace, file: namespace.yaml}
