# Lets hosts join with a token, and control planes fetch the certificates, for a while.
within 120 api_ready
kubeadm token create "$(cat token)" --ttl 1h > /dev/null
[ ! -e kubeadm.yaml ] || kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config kubeadm.yaml
