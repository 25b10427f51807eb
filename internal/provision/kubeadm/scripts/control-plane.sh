# Writes the static pods anew. If they do not come up, the control plane gets its old ones.
kubeadm config validate --config kubeadm.yaml
manifests=/etc/kubernetes/manifests pki=/etc/kubernetes/pki pods='etcd kube-apiserver kube-controller-manager kube-scheduler'
mkdir before
cp -p "$manifests"/*.yaml "$pki/apiserver.crt" "$pki/apiserver.key" before/
for pod in $pods; do running "$pod" > "before/$pod"; done

write() {
  rm "$pki/apiserver.crt" "$pki/apiserver.key" && kubeadm init phase certs apiserver --config kubeadm.yaml &&
    kubeadm init phase control-plane all --config kubeadm.yaml &&
    { [ ! -e etcd ] && [ -e "$manifests/etcd.yaml" ] || kubeadm init phase etcd local --config kubeadm.yaml; }
}
come_up() {
  for pod in $pods; do
    [ "$(cat "before/$pod.yaml" 2> /dev/null)" = "$(cat "$manifests/$pod.yaml")" ] && continue
    within 120 replaced "$pod" "$(cat "before/$pod")" || true
    within 60 steady "$pod" || { tail -qn 3 /var/log/pods/kube-system_"$pod"-*/"$pod"/*.log | tail -n 3; return 1; }
  done
  within 180 api_ready
}
if ! { write && come_up; }; then
  cp -p before/*.yaml "$manifests/" && cp -p before/apiserver.* "$pki/"
  within 180 api_ready || true
  fail "the control plane does not come up, and has its old settings again"
fi
record
