# For another provider, change these two, and the kinds that cluster.yaml refers to.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevCluster
metadata: {name: {{ .ClusterName }} }
spec:
  backend: {docker: {}}
---
# Machine templates cannot be updated. One with a new name has Cluster API replace the machines.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: node-{{ .kubernetes }} }
spec:
  template:
    spec:
      backend:
        docker: {customImage: "kindest/node:{{ .kubernetes }}"}
