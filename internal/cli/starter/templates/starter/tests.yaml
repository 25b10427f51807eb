# yaml-language-server: $schema=../../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: TemplateTest
metadata:
  name: the-quota-has-a-default
spec:
  template: {name: starter, version: 1}
  values:
    team: shop
  expect:
    objects:
      - kind: ResourceQuota
        namespace: shop
        fields:
          /spec/hard/pods: "20"
