# The profile fills in the networks, the timeouts, and kubeadm's and the kubelet's settings.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: {{ .ClusterName }} }
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: {{ .ClusterName }} }
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevCluster, name: {{ .ClusterName }} }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: {{ .ClusterName }} }
spec:
  version: {{ .kubernetes }}
  replicas: {{ .controlPlanes }}
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: node-{{ .kubernetes }} }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: workers}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: {{ .ClusterName }}-workers}
spec:
  clusterName: {{ .ClusterName }}
  replicas: {{ .workers }}
  selector: {matchLabels: {pool: workers}}
  template:
    metadata: {labels: {pool: workers}}
    spec:
      clusterName: {{ .ClusterName }}
      version: {{ .kubernetes }}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: node-{{ .kubernetes }} }
