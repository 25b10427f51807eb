apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: lab-1}
spec:
  template: {name: docker, version: 1}
  profile: lab
  values: {workers: 2}
