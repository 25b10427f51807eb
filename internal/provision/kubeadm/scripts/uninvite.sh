within 120 kubectl -n kube-system delete secret --ignore-not-found kubeadm-certs "bootstrap-token-$(cut -d . -f 1 token)"
