apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata: {name: lab}
spec:
  kubeadmControlPlaneConfiguration:
    clusterConfiguration:
      networking: {podSubnet: 10.244.0.0/16}
  clusterAPIConfiguration:
    machineDeployment: {nodeDrainTimeout: 2m}
  kubeletConfiguration:
    # The nodes are containers, which share their host's disk and swap.
    failSwapOn: false
    imageGCHighThresholdPercent: 100
  customManifests:
    - platformManifestsSelector: {matchLabels: {for: lab}}
---
apiVersion: v1
kind: Secret
metadata:
  name: health-check
  labels: {slipway.dev/manifest: "", for: lab}
stringData:
  check.yaml: |
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineHealthCheck
    metadata: {name: workers}
    spec:
      clusterName: "{{.ClusterName}}"
      selector: {matchLabels: {pool: workers}}
      checks:
        unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
