apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: stockholm-1}
spec:
  template: {name: aws, version: 1}
  values:
    account: sandbox
    region: eu-north-1
    trusted: 192.0.2.0/24
