apiVersion: slipway.dev/v1
kind: Cluster
metadata:
  name: staging
  labels: {env: staging, site: oslo}
spec:
  template: {name: platform-baseline, version: 1}
  values:
    region: north
    baseDomain: staging.example.org
    teams: [shop, search]
    size: Medium
