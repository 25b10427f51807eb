apiVersion: v1
kind: Namespace
metadata: {name: monitoring}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: monitoring, namespace: monitoring}
spec:
  hard:
    pods: {{ .pods | quote }}
