{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $sqlite := eq $server.database "sqlite" }}
{{- $labels := dict "app.kubernetes.io/name" "slipway" "app.kubernetes.io/instance" .Release.Name }}
{{- $scheme := ternary "HTTP" "HTTPS" (eq $server.tls "none") }}
{{- if and $sqlite (gt (int $server.replicas) 1) }}
{{- fail "more than one replica needs server.database: postgresql" }}
{{- end }}
{{- if and $server.tlsSecret (ne $server.tls "secret") }}
{{- fail "server.tlsSecret needs server.tls: secret" }}
{{- end }}
{{- if and (ne $server.tls "none") (hasPrefix "http://" .Values.url) }}
{{- fail "a url with http:// needs server.tls: none" }}
{{- end }}
{{- $vault := default dict $server.vault }}
{{- if ne (len (compact (list $vault.kubernetesRole $vault.roleID $vault.tokenSecret))) (ternary 0 1 (empty $vault.address)) }}
{{- fail "server.vault needs an address, and exactly one of kubernetesRole, roleID and tokenSecret" }}
{{- end }}
{{- if $vault.kubernetesRole }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson $server.service.annotations }}
spec:
  type: {{ $server.service.type }}
  selector: {{ toJson $labels }}
  ports:
    - name: api
      port: {{ $server.service.port }}
      targetPort: api
      {{- with $server.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
{{- if $sqlite }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $server.volume.size }} }}
  {{- if kindIs "string" $server.volume.storageClassName }}
  storageClassName: {{ quote $server.volume.storageClassName }}
  {{- end }}
{{- else }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ toJson $labels }} }
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ $server.replicas }}
  # A new release migrates the database, so no older one may run beside it. Agents go on meanwhile.
  strategy: {type: Recreate}
  selector: {matchLabels: {{ toJson $labels }} }
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      {{- include "slipway.pod" (list . $server) | nindent 6 }}
      automountServiceAccountToken: false
      {{- if $vault.kubernetesRole }}
      serviceAccountName: {{ .Release.Name }}
      {{- end }}
      terminationGracePeriodSeconds: 330 # A tofu that is applying has five minutes to store its state.
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $labels }} }}
      containers:
        - name: server
          {{- include "slipway.container" (list . $server) | nindent 10 }}
          args:
            - serve
            - --data=/data
            - "--listen=:8420"
            - {{ print "--url=" (include "slipway.url" .) | quote }}
            - {{ print "--agent-image-name=" .Values.image | quote }}
            {{- if eq $server.tls "secret" }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- if $server.tlsSecretHasCA }}
            - --tls-ca=/tls/ca.crt
            {{- end }}
            {{- else if eq $server.tls "none" }}
            - --plain-http
            {{- end }}
            {{- if $vault.address }}
            {{- range $flag, $value := dict "address" $vault.address "namespace" $vault.namespace "interval" $vault.interval "role-id" $vault.roleID "kubernetes-role" $vault.kubernetesRole "auth-mount" $vault.authMount }}
            {{- if $value }}
            - {{ print "--vault-" $flag "=" $value | quote }}
            {{- end }}
            {{- end }}
            {{- if $vault.caSecret }}
            - --vault-ca=/vault/ca.crt
            {{- end }}
            {{- if $vault.tokenSecret }}
            - --vault-token-file=/vault/token
            {{- else if $vault.kubernetesRole }}
            - --vault-kubernetes-token-file=/vault/token
            {{- end }}
            {{- end }}
            {{- range $server.args }}
            - {{ quote . }}
            {{- end }}
          envFrom: [{secretRef: {name: {{ quote $server.secret }} }}]
          # Without these the pod must not start: it would make a key, a token or a database, and lose it.
          env:
            {{- range concat (list "SLIPWAY_ENCRYPTION_KEY" "SLIPWAY_ADMIN_TOKEN") (ternary (list) (list "SLIPWAY_DATABASE") $sqlite) }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $server.secret }}, key: {{ . }} }}}
            {{- end }}
          ports: [{name: api, containerPort: 8420}]
          readinessProbe: {httpGet: {path: /readyz, port: api, scheme: {{ $scheme }} }, periodSeconds: 2, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if eq $server.tls "secret" }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if or $vault.caSecret $vault.tokenSecret $vault.kubernetesRole }}
            - {name: vault, mountPath: /vault, readOnly: true}
            {{- end }}
            {{- range $server.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $sqlite }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }} }}
        {{- else }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- if eq $server.tls "secret" }}
        - {name: tls, secret: {secretName: {{ required "server.tls: secret needs server.tlsSecret" $server.tlsSecret | quote }} }}
        {{- end }}
        {{- if or $vault.caSecret $vault.tokenSecret $vault.kubernetesRole }}
        - name: vault
          projected:
            sources:
              {{- with $vault.caSecret }}
              - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
              {{- with $vault.tokenSecret }}
              - secret: {name: {{ quote . }}, items: [{key: token, path: token}]}
              {{- end }}
              {{- if $vault.kubernetesRole }}
              - serviceAccountToken: {path: token, audience: {{ default "" $vault.audience | quote }} }
              {{- end }}
        {{- end }}
        {{- range $server.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
