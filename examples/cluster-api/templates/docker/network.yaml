# kind's network plugin, which suits the images of kind's nodes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kindnet, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kindnet}
rules:
  - {apiGroups: ["", networking.k8s.io], resources: [namespaces, networkpolicies, nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kindnet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kindnet}
subjects: [{kind: ServiceAccount, name: kindnet, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kindnet, namespace: kube-system}
spec:
  selector: {matchLabels: {app: kindnet}}
  template:
    metadata: {labels: {app: kindnet}}
    spec:
      serviceAccountName: kindnet
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: kindnet
          image: docker.io/kindest/kindnetd:v20250214-acbabc1a
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          volumeMounts: [{name: cni, mountPath: /etc/cni/net.d}]
          env:
            - {name: POD_SUBNET, value: {{ .Profile.kubeadmControlPlaneConfiguration.clusterConfiguration.networking.podSubnet }} }
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
