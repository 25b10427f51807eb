# Waits until the kubelet has reported at its version, and if it is to be, as ready.
reported() {
  said=$(kubectl get node "$(cat node)" -o 'jsonpath={.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status}') &&
    case $said in "v$(cat version)"[\ +-]*"$(cat ready)") ;; *) echo "node $(cat node) reports: $said" >&2 && false ;; esac
}
within 300 reported
[ ! -e uncordon ] || within 120 kubectl uncordon "$(cat node)"
