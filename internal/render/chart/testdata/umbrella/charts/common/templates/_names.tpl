{{- define "common.name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}
{{- define "common.flavour" }}plain{{ end }}
