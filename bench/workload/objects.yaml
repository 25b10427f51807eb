apiVersion: slipway.dev/v1
kind: Template
metadata: {name: objects}
spec:
  version: 1
  parameters:
    - {key: stamp, type: string}
  groups:
    - name: apps
      body: |
        {{- $ns := .ClusterName }}
        {{- range 250 }}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "app-{{ . }}", namespace: "{{ $ns }}"}
        data:
          stamp: {{ ternary $.stamp "fixed" (eq . 0) }}
          settings: {{ repeat 20 (sha1sum (print .)) }}
        ---
        apiVersion: v1
        kind: Secret
        metadata: {name: "app-{{ . }}", namespace: "{{ $ns }}"}
        data: {token: "{{ sha256sum (print .) | b64enc }}"}
        ---
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: "app-{{ . }}", namespace: "{{ $ns }}"}
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "app-{{ . }}", namespace: "{{ $ns }}"}
        spec:
          replicas: 2
          selector: {matchLabels: {app: "app-{{ . }}"}}
          template:
            metadata: {labels: {app: "app-{{ . }}"}}
            spec:
              serviceAccountName: app-{{ . }}
              containers:
                - name: app
                  image: registry.example.org/app:1
                  envFrom: [{configMapRef: {name: "app-{{ . }}"}}, {secretRef: {name: "app-{{ . }}"}}]
                  resources: {requests: {cpu: 100m, memory: 128Mi}}
        {{- end }}
