apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  SESSION_KEY: {{ randAlphaNum 32 | b64enc }}
  MAIL_PASSWORD: {{ .Values.mail.password | b64enc | quote }}
