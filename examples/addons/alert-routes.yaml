# Dev tries version 2 first. To promote it, add an override or change the version.
apiVersion: slipway.dev/v1
kind: Addon
metadata: {name: alert-routes}
spec:
  template: {name: alert-routes, version: 1}
  selector: {}
  values: {receiver: team-chat}
  overrides:
    - {selector: {matchLabels: {env: dev}}, version: 2}
    - {selector: {matchLabels: {env: production}}, values: {receiver: on-call}}
  dependsOn: [monitoring-namespace]
