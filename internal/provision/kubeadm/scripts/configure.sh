# Makes the managed files those that are listed, and restarts what reads them.
# What has changed is noted in pending first, so a restart is not lost with the script.
touch "$state/files" "$state/pending"
cp "$state/files" managed
while IFS= read -r path; do
  grep -qxF -- "$path" paths || { echo "$path" >> "$state/pending" && unmanage "$path"; }
done < managed

n=0
while IFS= read -r path; do
  n=$((n + 1))
  if ! grep -qxF -- "$path" "$state/files"; then
    mkdir -p "$state/originals${path%/*}"
    [ ! -e "$path" ] || cp -pL "$path" "$state/originals$path"
    echo "$path" >> "$state/files"
  fi
  if [ ! -e "$path" ] || [ "$(sha256sum < "file.$n")" != "$(sha256sum < "$path")" ]; then
    echo "writing $path"
    echo "$path" >> "$state/pending"
    install -D -m "$(cat "mode.$n")" "file.$n" "$path.part"
    mv "$path.part" "$path"
  fi
  chmod "$(cat "mode.$n")" "$path"
done < paths

changed() { grep -q "$1" "$state/pending"; }
[ ! -s zone ] || ln -sf "/usr/share/zoneinfo/$(cat zone)" /etc/localtime
# These two may be built in, and if they are missing kubeadm says so.
for module in overlay br_netfilter; do modprobe -q "$module" 2> /dev/null || true; done
while read -r module; do [ -d "/sys/module/$module" ] || modprobe "$module"; done < modules
sysctl -q -p /etc/sysctl.d/90-slipway.conf
mkdir -p /etc/kubernetes/manifests /etc/cni/net.d
if [ -e copy-cni ]; then # These are no links, as a network plugin's installer would write through those.
  for plugin in /usr/lib/cni/*; do
    [ ! -f "$plugin" ] || [ -e "/opt/cni/bin/${plugin##*/}" ] || install -D -t /opt/cni/bin "$plugin"
  done
fi

systemctl daemon-reload
systemctl -q enable containerd kubelet
if changed '^/etc/containerd/\|containerd\.service'; then systemctl restart containerd; else systemctl start containerd; fi
if grep -q slipway-relay paths; then
  systemctl -q enable slipway-relay
  if changed slipway-relay; then systemctl restart slipway-relay; else systemctl start slipway-relay; fi
fi
if changed timesyncd; then systemctl -q enable systemd-timesyncd && systemctl restart systemd-timesyncd; fi
if changed chrony.conf; then systemctl restart chronyd; fi
rm "$state/pending"
