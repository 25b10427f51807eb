apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: oslo-1}
spec:
  template: {name: kubeadm, version: 1}
  profile: oslo
  values:
    kubernetes: "1.33"
    controlPlanes: [vm-1]
    workers: [vm-4]
    sshKey: {keep: true}    # The first time: {fromFile: PATH} or {fromEnv: NAME}.
