apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/mail: {{ .Values.mail.password | sha256sum }}
    spec:
      containers:
        - name: board
          image: {{ .Values.image }}:{{ .Chart.AppVersion }}
          env: [{name: TITLE, value: {{ quote .Values.title }}}]
          envFrom: [{secretRef: {name: {{ .Release.Name }}}}]
