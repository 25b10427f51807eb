# Gives a control plane time to come back: a kubelet restarts its static pods some seconds after its own upgrade.
within 120 steady etcd && within 120 api_ready || true
