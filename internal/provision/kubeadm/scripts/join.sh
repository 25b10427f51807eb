# Joins the cluster. What an attempt that failed has left is cleared first.
[ ! -e /etc/kubernetes/pki ] && [ ! -e /var/lib/kubelet/config.yaml ] && [ ! -e "$(cat etcd-dir)/member" ] || reset_node
install -m 600 discovery.conf /run/slipway-discovery.conf
trap 'rm -f /run/slipway-discovery.conf' EXIT
kubeadm join --config kubeadm.yaml
record
