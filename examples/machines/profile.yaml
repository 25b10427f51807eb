apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata: {name: oslo}
spec:
  time_zone: Europe/Oslo
  ntpServers: [ntp.example.org]
  nodeSettings:
    sysctls: {net.core.somaxconn: 8192}
  customManifests:
    - clientManifestsSelector: {matchLabels: {site: oslo}}
---
apiVersion: v1
kind: Secret
metadata:
  name: oslo-welcome
  labels: {slipway.dev/manifest: "", site: oslo}
stringData:
  welcome.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: welcome, namespace: kube-public}
    data:
      cluster: {{.ClusterName}}
