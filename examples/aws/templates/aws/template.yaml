apiVersion: slipway.dev/v1
kind: Template
metadata: {name: aws}
spec:
  version: 1
  comment: A kubeadm cluster on EC2, in one zone
  parameters:
    - {key: account, title: Account, catalog: aws-accounts, immutable: true}
    - {key: region, type: string, title: Region, immutable: true}
    - {key: trusted, type: string, title: The network that may reach SSH and the API, description: Slipway's server must be in it.}
    - {key: kubernetes, type: string, title: Kubernetes version, default: Automatic}
    - {key: controlPlanes, type: number, title: Control planes, default: 1, min: 1, max: 5}
    - {key: workers, type: number, title: Workers, default: 2, min: 0, max: 100}
    - {key: workerType, type: string, title: The workers' instance type, default: t3.large}
    - {key: busybox, type: string, title: An image of BusyBox, default: "docker.io/library/busybox:1"}
  infrastructure:
    driver: opentofu
    sections:
      - name: machines
        module: {dir: module, env: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]}
        body: |
          AWS_ACCESS_KEY_ID: {{ .account.keyID }}
          AWS_SECRET_ACCESS_KEY: {{ .account.secret }}
          name: {{ .ClusterName }}
          region: {{ .region }}
          trusted: {{ .trusted }}
          ssh_public_key: {{ .dc_sshPublicKey }}
          control_planes: {{ .controlPlanes }}
          workers: {{ .workers }}
          worker_type: {{ .workerType }}
      - name: kubeadm
        body: |
          apiVersion: dhctl.deckhouse.io/v1
          kind: SSHConfig
          sshUser: admin
          ---
          apiVersion: kubeadm.k8s.io/v1beta4
          kind: ClusterConfiguration
          kubernetesVersion: {{ .kubernetes }}
          networking: {podSubnet: 10.244.0.0/16}
  groups:
    - {name: network, file: ../../../machines/templates/kubeadm/network.yaml}
