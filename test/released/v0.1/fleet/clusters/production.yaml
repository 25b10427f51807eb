apiVersion: slipway.dev/v1
kind: Cluster
metadata:
  name: production
  labels: {env: production}
spec:
  template: {name: platform-baseline, version: 1}
  values:
    region: south
    addresses: south-1
    baseDomain: example.org
    teams: [shop, search]
    size: Large
    restrictEgress: true
    egressRanges: [10.0.0.0/8, 198.51.100.0/24]
