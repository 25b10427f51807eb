apiVersion: slipway.dev/v1
kind: Template
metadata: {name: kubeadm}
spec:
  version: 1
  comment: A cluster on machines of one network segment
  parameters:
    - {key: kubernetes, type: string, title: Kubernetes version, default: Automatic}
    - {key: controlPlanes, title: Control planes, catalog: machines, minItems: 1, maxItems: 3, autoselect: true}
    - {key: workers, title: Workers, catalog: machines, minItems: 0, maxItems: 50}
    - {key: sshUser, type: string, title: SSH user, default: root}
    - {key: sshKey, type: string, title: SSH private key, format: password}
    - {key: busybox, type: string, title: An image of BusyBox, default: "docker.io/library/busybox:1"}
  infrastructure:
    driver: kubeadm
    sections:
      - {name: machines, file: machines.yaml}
  groups:
    - {name: network, file: network.yaml}
    - {name: hello, file: hello.yaml, dependsOn: [network]}
