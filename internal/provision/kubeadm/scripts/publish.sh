# Stores the settings in the cluster, for nodes that join or upgrade later, and brings the add-ons in line.
within 120 api_ready
kubeadm init phase upload-config all --config kubeadm.yaml
while read -r addon; do kubeadm init phase addon "$addon" --config kubeadm.yaml; done < addons
! grep -qx kube-proxy addons || kubectl -n kube-system rollout restart daemonset/kube-proxy
