apiVersion: v1
kind: ServiceAccount
metadata: {{- include "shop.metadata" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "shop.metadata" . | nindent 2 }}
data:
  greeting: {{ .Values.greeting }}
  {{- if .Values.debug }}
  debug: "true"
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "shop.metadata" . | nindent 2 }}
stringData:
  password: {{ .Values.password }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "shop.metadata" . | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {{- include "shop.metadata" . | nindent 2 }}
spec:
  type: NodePort
  selector: {app: shop}
  ports: [{name: http, port: 80}]
{{- range list "Deployment" "StatefulSet" }}
---
apiVersion: apps/v1
kind: {{ . }}
metadata: {{- include "shop.metadata" $ | nindent 2 }}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      serviceAccountName: {{ $.Release.Name }}
      containers:
        - name: shop
          image: {{ $.Values.image }}
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: 0.5, memory: 1024Mi}}
          readinessProbe: {httpGet: {port: 80}}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts: [{name: settings, mountPath: /etc/shop}]
      volumes: [{name: settings, configMap: {name: {{ $.Release.Name }} }}]
  {{- if eq . "StatefulSet" }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  {{- end }}
{{- end }}
