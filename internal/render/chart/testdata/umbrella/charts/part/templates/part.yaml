apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ template "common.name" . }}
data:
  place: {{ .Values.global.region }}-{{ .Values.global.zone }}
  size: "{{ .Values.size }}"
  flavour: {{ include "common.flavour" . }}
