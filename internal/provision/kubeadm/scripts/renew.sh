# Renews the certificates, and restarts each static pod, since not all of them notice.
kubeadm certs renew all --config kubeadm.yaml
for pod in kube-scheduler kube-controller-manager etcd kube-apiserver; do
  old=$(running "$pod")
  [ -z "$old" ] || ctr tasks kill "$old"
  within 300 replaced "$pod" "$old" || fail "$pod has not started again"
done
within 180 api_ready
