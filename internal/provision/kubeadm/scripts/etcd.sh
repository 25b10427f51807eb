# Calls the local etcd through its JSON gateway, since an image need not have etcdctl.
call() {
  curl -sS --max-time 20 --noproxy '*' -o reply -w '%{http_code}' --data-binary @request "https://127.0.0.1:2379/v3/cluster/member/$(cat call)" \
    --cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/etcd/healthcheck-client.crt --key /etc/kubernetes/pki/etcd/healthcheck-client.key |
    grep -qx '200\|404' || { cat reply >&2 && false; }
}
within 90 call
tell reply < reply
