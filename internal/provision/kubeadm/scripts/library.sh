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

# listening prints the TCP ports that are in use.
listening() { ss -Hltn | tr -s ' ' | cut -d ' ' -f 4 | sed 's/.*://'; }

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

# kubelet_certificate prints the path of the kubelet's client certificate and key, unless its kubeconfig embeds those.
kubelet_certificate() { sed -n 's/^ *client-certificate: *//p' /etc/kubernetes/kubelet.conf; }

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

# mounts_below PATH prints the mount points within a folder, the outer ones first, with escapes for printf's %b.
mounts_below() {
  folder=$(readlink -f "$1") || return 0
  cut -d ' ' -f 5 /proc/self/mountinfo | sed 's/\\/\\0/g' | sort | while IFS= read -r point; do
    case $(printf %b "$point") in "$folder"/*) printf '%s\n' "$point" ;; esac
  done
}

# unmount_below PATH detaches all that is mounted within a folder, even if it is busy, or fails.
unmount_below() {
  for _ in $(seq 20); do # Mounts can lie on top of each other.
    mounts_below "$1" > .mounts
    [ -s .mounts ] || return 0
    while IFS= read -r point; do
      point=$(printf %b "$point")
      # While it is shared, a disk that is mounted within a volume would be unmounted at the volume's source too.
      timeout 30 mount -c --make-rprivate "$point" 2> /dev/null || true
      timeout 30 umount -c -l "$point" 2> /dev/null || true
    done < .mounts
  done
  fail "cannot unmount $(printf %b "$(head -n 1 .mounts)"), so $1 is not deleted; unmount it, and retry"
}

# erase PATH... deletes them, and nothing that is mounted within them. A folder that is a mount point is only emptied.
# rm alone would not do: it takes a bind mount of the same disk for a plain folder.
erase() {
  for path; do
    [ -L "$path" ] || [ ! -d "$path" ] || unmount_below "$path"
    rm -rf --one-file-system "$path" 2> .complaint || [ -z "$(ls -A "$path")" ] || fail "$(cat .complaint)"
  done
}

# erase_kubelet FOLDER deletes what the kubelet keeps there. Anything else may be the data of a volume, and stays.
erase_kubelet() {
  erase "$1/pods" "$1/plugins/kubernetes.io" "$1/plugins_registry" "$1/device-plugins" "$1/pod-resources" "$1/image_manager" \
    "$1/pki" "$1/config.yaml" "$1/instance-config.yaml" "$1/kubeadm-flags.env" "$1/.kubelet-keep"
  for file in "$1"/*_state; do [ ! -f "$file" ] || rm "$file"; done
  unmount_below "$1/plugins"
  [ ! -d "$1/plugins" ] || find "$1/plugins" -maxdepth 2 -type s -delete
  rmdir "$1"/plugins/* "$1/plugins" "$1/checkpoints" 2> /dev/null || true
}

# remove_pods has kubeadm take the pods down with their networks. It would also delete its folders
# through whatever is mounted in them, so it is shown empty ones.
remove_pods() {
  unshare --mount sh -ec '
    for folder in /var/lib/kubelet /etc/kubernetes; do
      [ -d $folder ] || continue
      mount -t tmpfs tmpfs $folder
    done
    mount -t tmpfs tmpfs /proc # It fails on a mount that is listed there and hidden.
    touch /proc/mounts
    exec kubeadm reset --force --skip-phases remove-etcd-member --cri-socket unix:///run/containerd/containerd.sock' > /dev/null 2>&1
}

# reset_node ends all that makes the host a node. It deletes the data of no persistent volume.
reset_node() {
  rm -f "$state/marks/joined" "$state/renewing" /etc/kubernetes/*.conf
  systemctl stop kubelet 2> /dev/null || true
  ! has kubeadm || remove_pods || echo "warning: kubeadm has not removed the pods, so their containers are killed"
  if has ctr && systemctl -q is-active containerd; then
    for id in $(ctr tasks ls -q); do ctr tasks delete --force "$id" > /dev/null 2>&1 || true; done
    for id in $(ctr containers ls -q); do ctr containers delete "$id" || true; done
    systemctl restart containerd
  fi
  erase_kubelet /var/lib/kubelet
  erase /etc/kubernetes/manifests /etc/kubernetes/pki /etc/kubernetes/tmp
  erase /etc/cni/net.d/* /var/lib/cni /var/log/pods /var/log/containers "$(cat etcd-dir)/member"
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
