# Writes new certificates, which takes no API server. The file renewing stays until the static pods have loaded them.
touch "$state/renewing"
kubeadm certs renew all --config kubeadm.yaml > renewed || fail "$(cat renewed)"
grep 'renewed$' renewed
