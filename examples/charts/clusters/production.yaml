apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: production}
spec:
  template: {name: board, version: 1}
  kubernetesVersion: "1.34" # For the offline commands, which cannot ask the cluster.
  values:
    title: "Oslo: news and notices"
    replicas: 3
