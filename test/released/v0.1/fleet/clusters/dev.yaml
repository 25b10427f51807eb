apiVersion: slipway.dev/v1
kind: Cluster
metadata:
  name: dev
  labels: {env: dev}
spec:
  template: {name: platform-baseline, version: 2}
  values:
    region: north
    domain: dev.example.org
    teams: [shop, search, sandbox]
    podSecurity: baseline
