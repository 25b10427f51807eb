{{- $v := . }}
{{- range $app := list "web" "api" "cart" "search" "billing" "stock" }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $app }}
  labels:
    site: {{ $v.site }}
    region: {{ $v.region }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $app }}
  namespace: {{ $app }}
data:
  site: {{ $v.site | quote }}
  settings.ini: |
    [server]
    name = {{ $app }}.{{ $v.site }}
    workers = {{ mul $v.replicas 2 }}
    {{- range $v.peers }}
    peer = {{ . }}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $app }}
  namespace: {{ $app }}
  labels:
    app.kubernetes.io/name: {{ $app }}
    site: {{ $v.site }}
spec:
  replicas: {{ $v.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $app }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $app }}
    spec:
      containers:
        - name: {{ $app }}
          image: registry.example.org/{{ $app }}:1.0.0
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: SITE
              value: {{ $v.site | upper | quote }}
            - name: REGION
              value: {{ $v.region }}
            {{- if has $app $v.debug }}
            - name: LOG_LEVEL
              value: debug
            {{- end }}
          resources:
            requests:
              cpu: 100m
              memory: {{ $v.memory }}Mi
          readinessProbe:
            httpGet:
              path: /ready
              port: http
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $app }}
  namespace: {{ $app }}
spec:
  selector:
    app.kubernetes.io/name: {{ $app }}
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $app }}
  namespace: {{ $app }}
spec:
  {{- if $v.tls }}
  tls:
    - secretName: {{ $app }}-tls
      hosts:
        - {{ $app }}.{{ $v.site }}.example.org
  {{- end }}
  rules:
    - host: {{ $app }}.{{ $v.site }}.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $app }}
                port:
                  name: http
{{- end }}
