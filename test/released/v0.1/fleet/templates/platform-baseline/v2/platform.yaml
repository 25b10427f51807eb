apiVersion: v1
kind: Namespace
metadata:
  name: platform
  labels: {{- include "labels" . | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-info
  namespace: platform
  labels: {{- include "labels" . | nindent 4 }}
data:
  name: {{ .Cluster.Name }}
  environment: {{ .Cluster.Labels.env | default "unknown" }}
  region: {{ .region }}
  domain: {{ .domain }}
---
apiVersion: platform.example.org/v1
kind: AddressPool
metadata:
  name: load-balancers
  labels: {{- include "labels" . | nindent 4 }}
spec:
  cidr: {{ .addresses.cidr }}
  gateway: {{ .addresses.gateway }}
  domain: lb.{{ .domain }}
---
apiVersion: v1
kind: Secret
metadata:
  name: metrics-token
  namespace: platform
  labels: {{- include "labels" . | nindent 4 }}
stringData:
  token: {{ .metricsToken }}
