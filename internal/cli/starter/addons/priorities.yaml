# yaml-language-server: $schema=../.slipway.schema.json
apiVersion: slipway.dev/v1
kind: Addon
metadata:
  name: priorities
spec:
  template: {name: priorities, version: 1}
  selector: {} # Every cluster.
