# Starts the first control plane. What an attempt that failed has left is cleared first.
[ ! -e /etc/kubernetes/pki ] || reset_node
kubeadm config validate --config kubeadm.yaml
kubeadm init --config kubeadm.yaml --skip-phases show-join-command
record
