# The first control plane leads. It takes the new settings along, as a new version may refuse an old flag.
if [ -e kubeadm.yaml ]; then
  within 120 api_ready
  kubeadm config validate --config kubeadm.yaml
  kubeadm init phase upload-config kubeadm --config kubeadm.yaml
  echo y | kubeadm upgrade apply --config upgrade.yaml
else
  kubeadm upgrade node --config upgrade.yaml
fi
[ ! -e mark.control-plane ] || record
