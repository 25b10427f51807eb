# As in Cluster API, a node is given up on when its time is over.
node=$(cat node)
within 120 kubectl cordon "$node"
kubectl drain "$node" --ignore-daemonsets --delete-emptydir-data --force --skip-wait-for-delete-timeout 120 --timeout "$(cat drain)s" ||
  echo "warning: $node is not drained after nodeDrainTimeout; going on"
detached() { [ -z "$(kubectl get node "$node" -o 'jsonpath={.status.volumesAttached}')" ]; }
[ ! -e detach ] || within "$(cat detach)" detached || echo "warning: $node has volumes attached after nodeVolumeDetachTimeout; going on"
