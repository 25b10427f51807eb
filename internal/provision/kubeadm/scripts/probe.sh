# Tells all that the driver goes by. It changes nothing.
exec 2> /dev/null
set +e
for program in systemctl ip ss curl sha256sum; do has "$program" || echo "$program"; done | tell missing
[ -d /run/systemd/system ] && echo yes | tell systemd
uname -m | tell arch
uname -n | tell hostname
(. /etc/os-release && echo "$ID ${ID_LIKE:-}") | tell os
nproc | tell cpus
sed -n 's/^MemTotal: *\([0-9]*\).*/\1/p' /proc/meminfo | tell memory
sed -n 2p /proc/swaps | tell swap
date +%s | tell clock
ip -o address show scope global | tr -s ' ' | cut -d ' ' -f 4 | cut -d / -f 1 | tell addresses
ip -o route get 192.0.2.1 | sed -n 's/.* src \([^ ]*\).*/\1/p' | tell outbound
listening | tell ports
readlink /etc/localtime | sed 's,.*zoneinfo/,,' | tell zone
[ -f "/usr/share/zoneinfo/$(cat zone)" ] && echo yes | tell zone-known
for unit in kubelet containerd slipway-relay firewalld; do systemctl -q is-active "$unit" && echo "$unit"; done | tell active
systemctl cat systemd-timesyncd > /dev/null && echo yes | tell timesyncd
for file in /etc/chrony/chrony.conf /etc/chrony.conf; do
  has chronyd && [ -e "$file" ] && echo "$file" | tell chrony && original "$file" | tell chrony.conf
done

tell owner < "$state/owner"
[ -e /etc/kubernetes/kubelet.conf ] && echo yes | tell node
ls -d /etc/kubernetes/pki/* "$(cat etcd-dir)/member" | sed 's,/pki/.*,/pki,' | sort -u | tell leftovers
for mark in "$state"/marks/*; do
  sums=$state/${mark##*/}.sums
  if [ ! -e "$sums" ] || sha256sum --status --check "$sums"; then tell "mark.${mark##*/}" < "$mark"; fi
done
tell pending < "$state/pending"
[ -e "$state/files" ] && while IFS= read -r path; do
  printf '%s %s %s\n' "$(sha256sum < "$path" | cut -c 1-64)" "$(stat -c %a "$path")" "$path"
done < "$state/files" | tell files

has containerd && echo yes | tell containerd
original /etc/containerd/config.toml | tell containerd.toml
cat /etc/cni/net.d/* | grep -o '"type" *: *"[^"]*"' | cut -d '"' -f 4 | while read -r plugin; do
  [ -f "/opt/cni/bin/$plugin" ] && [ ! -e "/usr/lib/cni/$plugin" ] && echo "$plugin"
done | tell only-standard-cni
kubeadm version -o short | tell kubeadm
kubeadm config images list --kubernetes-version "$(kubeadm version -o short)" --image-repository "$(cat repository)" | grep /pause: | tell pause
systemctl -q is-active containerd && ctr images ls -q | tell images
systemctl -q is-active containerd && running etcd | tell etcd
sed -n 's/.*image: .*kube-apiserver:v//p' /etc/kubernetes/manifests/kube-apiserver.yaml | tell apiserver
# embedded FILE... prints the client certificates within kubeconfigs.
embedded() { for file; do sed -n 's/^ *client-certificate-data: *//p' "$file" | base64 -d; done; }
if [ -e "$KUBECONFIG" ]; then
  tell kubeconfig < "$KUBECONFIG"
  ( # Only those that kubeadm renews.
    cd /etc/kubernetes || exit
    for name in apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client etcd/server etcd/peer etcd/healthcheck-client; do
      cat "pki/$name.crt"
    done
    embedded admin.conf super-admin.conf controller-manager.conf scheduler.conf
  ) | tell certificates
fi
[ -e "$state/renewing" ] && echo yes | tell renewing
{ embedded /etc/kubernetes/kubelet.conf; sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$(kubelet_certificate)"; } | tell kubelet-certificate
exit 0
