# The smallest network plugin that works, to be replaced by a real one. It needs the standard bridge
# plugin on hosts that share a /24: the host at x.y.z.N gets the pods in 10.244.N.0/24.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: bridge, namespace: kube-system}
spec:
  selector: {matchLabels: {app: bridge}}
  template:
    metadata: {labels: {app: bridge}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: bridge
          image: {{ .busybox }}
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -ec
            - |
              for n in $(seq 254); do
                [ "$n" = "${IP##*.}" ] || ip route replace "10.244.$n.0/24" via "${IP%.*}.$n"
              done
              cat > /cni/10-bridge.conflist << END
              {"cniVersion": "1.0.0", "name": "bridge", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
                "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "10.244.${IP##*.}.0/24"}}]}
              END
              exec sleep 2147483647
