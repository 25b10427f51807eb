# Writes the kubelet's settings and restarts it. If it does not come up with them, it gets its old ones.
mkdir before
cp /var/lib/kubelet/*.yaml /var/lib/kubelet/kubeadm-flags.env before/ 2> /dev/null || true
systemctl daemon-reload
kubeadm init phase kubelet-start --config kubeadm.yaml
healthy() { [ ! -s health ] || curl -fsS --max-time 5 --noproxy '*' -o /dev/null "$(cat health)"; }
if ! within 60 healthy; then
  journalctl -q -u kubelet -n 5 -o cat
  cp before/* /var/lib/kubelet/ && systemctl restart kubelet
  fail "the kubelet does not come up, and has its old settings again"
fi
record
