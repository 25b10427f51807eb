apiVersion: slipway.dev/v1
kind: Template
metadata: {name: managed}
spec:
  version: 1
  parameters:
    - {key: cloud, type: string, title: The folder that stands for the cloud}
    - {key: size, type: string, title: Size, default: small}
    - {key: note, type: string, title: Note, default: none}
    - {key: slow, type: number, title: Slow resources, default: 0}
    - {key: password, type: string, title: The cloud's password, format: password}
    - {key: kubeconfig, type: string, title: What the cloud hands out, format: password}
  infrastructure:
    driver: opentofu
    sections:
      - name: cloud
        module: {dir: module, env: [CLOUD_PASSWORD]}
        body: |
          cloud: {{ .cloud }}
          size: {{ .size }}
          note: {{ .note }}
          slow: {{ .slow }}
          kubeconfig: {{ .kubeconfig }}
          CLOUD_PASSWORD: {{ .password }}
  groups:
    - name: hello
      body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: managed, namespace: default}, data: {size: {{ .size }} }}"
