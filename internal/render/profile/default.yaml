apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata: {name: default-client-cluster-profile}
spec:
  license: ""
  loggingEndpoint: ""
  monitoringEndpoint: ""
  repositoryConfig: {commonUrl: ""}
  time_zone: UTC
  ntpServers: []
  clusterAPIConfiguration:
    machineDeployment: &timeouts {nodeDrainTimeout: 10m0s, nodeVolumeDetachTimeout: 5m0s, nodeDeletionTimeout: 10m0s}
  kubeadmControlPlaneConfiguration:
    MachineTemplate: *timeouts
    clusterConfiguration:
      certificatesDir: /etc/kubernetes/pki
      networking: {podSubnet: 172.16.0.0/16, serviceSubnet: 10.96.0.0/12, dnsDomain: cluster.local}
      etcd: {local: {dataDir: /var/lib/etcd}}
      apiServer:
        extraArgs:
          authorization-mode: Node,RBAC
          default-not-ready-toleration-seconds: "30"
          default-unreachable-toleration-seconds: "30"
          profiling: "false"
      controllerManager:
        extraArgs: {bind-address: 0.0.0.0, node-monitor-grace-period: 20s, node-monitor-period: 2s, profiling: "false"}
      scheduler:
        extraArgs: {bind-address: 0.0.0.0, profiling: "false"}
    initConfiguration:
      nodeRegistration: &registration {criSocket: "unix:///run/containerd/containerd.sock", imagePullPolicy: IfNotPresent}
    joinConfiguration:
      nodeRegistration: *registration
  kubeletConfiguration:
    cgroupDriver: systemd
    imageGCHighThresholdPercent: 70
    imageGCLowThresholdPercent: 65
    imageMinimumGCAge: 15m0s
    # Without this, a kubelet writes its node's status each time that it computes it, changed or not.
    nodeStatusReportFrequency: 5m0s
    nodeStatusUpdateFrequency: 4s
    readOnlyPort: 0
    rotateCertificates: true
    tlsMinVersion: VersionTLS13
