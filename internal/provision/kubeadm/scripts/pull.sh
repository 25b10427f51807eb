# kubeadm pulls through containerd's own settings and credentials, as the kubelet will.
ctr images ls -q | grep -qxF "$(cat pause)" || kubeadm config images pull --config kubeadm.yaml
