apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: dev}
spec:
  template: {name: board, version: 1}
  values:
    title: Sandbox
