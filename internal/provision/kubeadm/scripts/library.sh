# Every script starts with this. A script's values are the files in its folder.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin LC_ALL=C KUBECONFIG=/etc/kubernetes/admin.conf
export CONTAINERD_NAMESPACE=k8s.io DEBIAN_FRONTEND=noninteractive HOME=/root
umask 022
state=/var/lib/slipway

# tell NAME answers with standard input.
tell() { printf '%s %s\n' "$1" "$(base64 -w0)" >&3; }

fail() { echo "$*"; exit 1; }

has() { command -v "$1" > /dev/null; }

# within SECONDS COMMAND... repeats a command until it succeeds. Only the last attempt is heard.
within() {
  deadline=$(($(date +%s) + $1))
  shift
  until "$@" > .attempt 2> .complaint; do
    [ "$(date +%s)" -lt "$deadline" ] || { cat .complaint; return 1; }
    sleep 1
  done
  cat .attempt
}

api_ready() { kubectl --request-timeout 5s --server "$(cat server)" get --raw /readyz > /dev/null; }

# running NAME prints the ID of a static pod's container, if that runs.
running() {
  for id in $(ctr containers ls -q "labels.\"io.kubernetes.container.name\"==$1"); do
    ctr tasks ls | grep "^$id .*RUNNING" | cut -d ' ' -f 1
  done
}

# steady NAME succeeds if it stays up: one that crashes on a flag runs for a moment too.
steady() { id=$(running "$1") && [ -n "$id" ] && sleep 5 && [ "$id" = "$(running "$1")" ]; }

# replaced NAME ID succeeds once another container than that runs.
replaced() { now=$(running "$1") && [ -n "$now" ] && [ "$now" = "$(echo "$now" | grep -vxF "$2")" ]; }

# record notes what the host now has: each value named mark.*, and with those of the kubelet
# and the control plane the files that stand for them, so that an edit by hand is found.
record() {
  mkdir -p "$state/marks"
  [ ! -e mark.kubelet ] || sha256sum /var/lib/kubelet/config.yaml > "$state/kubelet.sums"
  [ ! -e mark.control-plane ] || sha256sum /etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/manifests/kube-apiserver.yaml \
    /etc/kubernetes/manifests/kube-controller-manager.yaml /etc/kubernetes/manifests/kube-scheduler.yaml > "$state/control-plane.sums"
  [ ! -e mark.etcd ] || sha256sum /etc/kubernetes/manifests/etcd.yaml > "$state/etcd.sums"
  for mark in mark.*; do cp "$mark" "$state/marks/${mark#mark.}"; done
}

# original PATH prints a file as it was before Slipway managed it.
original() {
  if grep -qsxF -- "$1" "$state/files"; then cat "$state/originals$1"; else cat "$1"; fi 2> /dev/null || true
}

# unmanage PATH puts back what was there before.
unmanage() {
  if [ -e "$state/originals$1" ]; then mv "$state/originals$1" "$1"; else rm -f "$1"; fi
  grep -vxF -- "$1" "$state/files" > "$state/files.next" || true
  mv "$state/files.next" "$state/files"
}

# erase PATH... deletes them. A folder that is a mount point is only emptied.
erase() {
  for path; do rm -rf --one-file-system "$path" 2> .complaint || [ -z "$(ls -A "$path")" ] || fail "$(cat .complaint)"; done
}

# reset_node ends all that makes the host a node, and clears what kubeadm reset leaves behind.
reset_node() {
  rm -f "$state/marks/joined" /etc/kubernetes/*.conf # With those, kubeadm would wait for a cluster that may be gone.
  if has kubeadm; then
    kubeadm reset --force --cleanup-tmp-dir --skip-phases remove-etcd-member --cri-socket unix:///run/containerd/containerd.sock 2>&1 | grep '^\[reset\]' || true
  fi
  systemctl stop kubelet 2> /dev/null || true
  if has ctr && systemctl -q is-active containerd; then
    for id in $(ctr tasks ls -q); do ctr tasks delete --force "$id" > /dev/null 2>&1 || true; done
    for id in $(ctr containers ls -q); do ctr containers delete "$id" || true; done
    systemctl restart containerd
  fi
  erase /etc/kubernetes/manifests /etc/kubernetes/pki /etc/cni/net.d/* /var/lib/cni /var/log/pods /var/log/containers "$(cat etcd-dir)/member"
  for link in $(ip -o link show | cut -d ' ' -f 2 | sed 's/[:@].*//' | grep -E '^(cni0|flannel\.|cilium_|lxc|cali|vxlan\.calico|kube-)'); do
    ip link delete "$link" 2> /dev/null || true
  done
  for tables in iptables ip6tables; do
    if has "$tables-save" && "$tables-save" > .rules 2> /dev/null && grep -qE 'KUBE-|CNI-|CILIUM|cali-|FLANNEL' .rules; then
      grep -vE 'KUBE-|CNI-|CILIUM|cali-|FLANNEL' .rules | "$tables-restore"
    fi
  done
  if has nft; then for family in ip ip6; do nft delete table "$family" kube-proxy 2> /dev/null || true; done; fi
}
