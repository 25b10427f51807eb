# yaml-language-server: $schema=../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Cluster
metadata:
  name: dev
  labels:
    env: dev
spec:
  template: {name: starter, version: 1}
  values:
    team: shop
