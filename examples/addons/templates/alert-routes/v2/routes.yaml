apiVersion: v1
kind: ConfigMap
metadata: {name: alert-routes, namespace: monitoring}
data:
  cluster: {{ .Cluster.Name | quote }}
  receiver: {{ .receiver | quote }}
  repeatInterval: "{{ .repeatHours }}h"
