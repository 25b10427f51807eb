title: {{ .title }}
replicas: {{ .replicas }}
{{- with .mailPassword }}
mail:
  password: {{ . }}
{{- end }}
