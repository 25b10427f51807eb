apiVersion: dhctl.deckhouse.io/v1
kind: SSHConfig
sshUser: {{ .sshUser }}
sshAgentPrivateKeys:
  - key: {{ .sshKey }}
{{- range .controlPlanes }}
---
apiVersion: dhctl.deckhouse.io/v1
kind: SSHHost
host: {{ .ip }}
{{- end }}
{{- range .workers }}
---
apiVersion: dhctl.deckhouse.io/v1
kind: SSHHost
host: {{ .ip }}
role: worker
labels: {node-role.kubernetes.io/worker: ""}
{{- end }}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{ .kubernetes }}
networking: {podSubnet: 10.244.0.0/16}
