apiVersion: slipway.dev/v1
kind: Template
metadata: {name: docker}
spec:
  version: 1
  comment: A cluster of containers, from Cluster API's Docker provider
  parameters:
    - {key: kubernetes, type: string, title: Kubernetes version, default: v1.34.3, pattern: '^v1\.[0-9]+\.[0-9]+$'}
    - {key: controlPlanes, type: number, title: Control planes, default: 1, min: 1, max: 5}
    - {key: workers, type: number, title: Workers, default: 1, min: 0, max: 20}
  infrastructure:
    driver: cluster-api
    sections:
      - {name: provider, file: provider.yaml}
      - {name: cluster, file: cluster.yaml}
  groups:
    - {name: network, file: network.yaml}
