# Restarts the static pods that read certificates only when they start. etcd reads its own for
# each connection, so it goes on running, and its majority is never at risk.
if [ -e expired ]; then
  systemctl restart kubelet # It would wait for minutes before it starts a pod that has crashed often.
else
  systemctl start kubelet # Nothing else starts the pods again.
fi
for pod in kube-apiserver kube-controller-manager kube-scheduler; do
  old=$(running "$pod")
  [ -z "$old" ] || ctr tasks kill "$old" || true # It may have ended by itself.
  within 300 replaced "$pod" "$old" || fail "$pod has not started again"
done
within 180 api_ready
rm -f "$state/renewing"
