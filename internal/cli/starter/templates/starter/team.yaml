apiVersion: v1
kind: Namespace
metadata:
  name: {{ .team }}
  labels:
    cluster: {{ .Cluster.Name }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
  namespace: {{ .team }}
spec:
  hard:
    pods: {{ .pods | quote }}
