apiVersion: slipway.dev/v1
kind: Template
metadata: {name: alert-routes}
spec:
  version: 1
  comment: Where alerts go
  parameters:
    - {key: receiver, type: string, title: Receiver}
  groups:
    - {name: routes, file: routes.yaml}
