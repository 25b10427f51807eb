# Joins the cluster. What an attempt that failed has left is cleared first.
[ ! -e /etc/kubernetes/pki ] && [ ! -e /var/lib/kubelet/config.yaml ] && [ ! -e "$(cat etcd-dir)/member" ] || reset_node
install -m 600 discovery.conf /run/slipway-discovery.conf
trap 'rm -f /run/slipway-discovery.conf' EXIT
started=$(date +%s)
if ! kubeadm join --config kubeadm.yaml; then # kubeadm knows only the relay's address.
  journalctl -q -u slipway-relay --since "@$started" -o cat | grep 'cannot reach any API server' | tail -n 1 | sed 's/^/the relay says: /'
  exit 1
fi
record
