apiVersion: slipway.dev/v1
kind: Template
metadata: {name: cloud}
spec:
  version: 1
  parameters:
    - {key: controlImage, type: string, title: The control plane's image, default: first}
    - {key: workerImage, type: string, title: The workers' image, default: first}
    - {key: workers, type: number, title: Workers, default: 2}
    - {key: busybox, type: string, title: An image of BusyBox}
  infrastructure:
    driver: opentofu
    sections:
      - name: machines
        module: {dir: cloud}
        body: |
          key: {{ .dc_sshPublicKey }}
          machines:
            - {number: 1, role: control-plane, image: {{ .controlImage }} }
            - {number: 4, role: worker, image: {{ .workerImage }} }
            {{- if eq .workers 2 }}
            - {number: 5, role: worker, image: {{ .workerImage }} }
            {{- end }}
      - name: kubeadm
        body: |
          {apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: root}
          ---
          {apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, networking: {podSubnet: 10.244.0.0/16}}
  groups:
    - {name: network, file: ../../../examples/machines/templates/kubeadm/network.yaml}
    - {name: hello, file: ../../../examples/machines/templates/kubeadm/hello.yaml, dependsOn: [network]}
