apiVersion: slipway.dev/v1
kind: TemplateTest
metadata:
  name: defaults
spec:
  template: {name: platform-baseline, version: 2}
  values: {region: south, domain: test.example.org, teams: [shop]}
  expect:
    snapshot: defaults.snapshot
    objects:
      - kind: AddressPool
        fields: {/spec/cidr: 10.20.0.0/24}
      - kind: Namespace
        name: shop
        fields: {/metadata/labels/pod-security.kubernetes.io~1enforce: restricted}
      - {kind: NetworkPolicy, name: egress, absent: true}
---
apiVersion: slipway.dev/v1
kind: TemplateTest
metadata:
  name: restricted-egress-needs-ranges
spec:
  template: {name: platform-baseline, version: 2}
  values: {region: south, domain: test.example.org, teams: [shop], restrictEgress: true}
  expect:
    errors:
      - {field: egressRanges, contains: is required}
