{{- if and .Values.operator.bind (not .Values.operator.enabled) }}
{{- fail "operator.bind needs operator.enabled: true" }}
{{- end }}
{{- if .Values.operator.enabled }}
{{- $operator := .Values.operator }}
# A cluster has one operator, and the API server calls its conversion webhook by this name.
apiVersion: v1
kind: Service
metadata: {name: slipway-operator}
spec:
  selector: {app.kubernetes.io/name: slipway-operator}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: slipway-operator}
---
# A Composition may make objects of any kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: slipway-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: slipway-operator, namespace: {{ quote .Release.Namespace }} }]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slipway-operator}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: slipway-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: slipway-operator}
    spec:
      {{- include "slipway.pod" (list . $operator) | nindent 6 }}
      serviceAccountName: slipway-operator
      containers:
        - name: operator
          {{- include "slipway.container" (list . $operator) | nindent 10 }}
          args:
            - operator
            - --namespace={{ .Release.Namespace }}
            - "--health-listen=:8081"
            {{- if $operator.bind }}
            - {{ print "--server=" (include "slipway.url" .) | quote }}
            - --token-file=/etc/slipway/token
            {{- if $operator.trustCA }}
            - --ca-file=/etc/slipway/ca.crt
            {{- end }}
            {{- end }}
            {{- range $namespace, $workspace := $operator.bind }}
            - {{ printf "--bind=%s=%s" $namespace $workspace | quote }}
            {{- end }}
            {{- range $operator.args }}
            - {{ quote . }}
            {{- end }}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 2}
          volumeMounts:
            - {name: credentials, mountPath: /etc/slipway, readOnly: true}
            {{- range $operator.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: credentials, secret: {secretName: {{ quote $operator.secret }}, optional: {{ empty $operator.bind }} }}
        {{- range $operator.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
