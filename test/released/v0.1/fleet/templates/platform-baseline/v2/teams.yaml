{{- range $team := .teams }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $team }}
  labels:
    {{- include "labels" $ | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ $.podSecurity }}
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
---
apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
  namespace: {{ $team }}
  labels: {{- include "labels" $ | nindent 4 }}
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 100m, memory: 128Mi}
      default: {memory: 512Mi}
{{- end }}
