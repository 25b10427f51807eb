apiVersion: slipway.dev/v1
kind: Template
metadata: {name: alert-routes}
spec:
  version: 2
  comment: Alerts repeat until they are resolved
  parameters:
    - {key: receiver, type: string, title: Receiver}
    - {key: repeatHours, type: number, title: Hours between repeats, min: 1, default: 4}
  groups:
    - {name: routes, file: routes.yaml}
