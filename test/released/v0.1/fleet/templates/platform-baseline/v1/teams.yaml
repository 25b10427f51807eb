{{- range $team := .teams }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $team }}
  labels:
    {{- include "labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: team
  namespace: {{ $team }}
  labels: {{- include "labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "{{ $team }}"}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
  namespace: {{ $team }}
  labels: {{- include "labels" $ | nindent 4 }}
spec:
  hard:
    requests.cpu: {{ $.size.cpu | quote }}
    requests.memory: {{ $.size.memory }}
    pods: {{ $.size.pods | quote }}
{{- end }}
