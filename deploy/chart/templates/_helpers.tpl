{{/* Each takes the root, and the values of the server or of the operator. */}}

{{- define "slipway.pod" -}}
{{- $root := index . 0 }}{{ $part := index . 1 -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
nodeSelector: {{ toJson $part.nodeSelector }}
tolerations: {{ toJson $part.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "slipway.container" -}}
{{- $root := index . 0 }}{{ $part := index . 1 -}}
image: {{ required "set image to the one that make image builds, in your registry" $root.Values.image | quote }}
resources: {{ toJson $part.resources }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "slipway.url" -}}
{{ required "set url to where agents reach the server, such as https://slipway.example.org:8420" .Values.url }}
{{- end }}
