apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-details
  namespace: default
data:
  cluster: {{ .Cluster.Name | quote }}
  contact: {{ .contact | quote }}
