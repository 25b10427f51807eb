# yaml-language-server: $schema=../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Addon
metadata:
  name: cluster-details
spec:
  template: {name: cluster-details, version: 1}
  selector: {} # Every cluster.
  values:
    contact: platform-team@example.org
  overrides: # One may also give its clusters another version.
    - selector: {matchLabels: {env: dev}}
      values:
        contact: dev-team@example.org
