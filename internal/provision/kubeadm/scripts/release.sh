# Resets the host, puts its own files back, and gives it up. The programs and the images stay.
reset_node
systemctl -q disable --now kubelet slipway-relay 2> /dev/null || systemctl -q disable --now kubelet 2> /dev/null || true
if [ -e "$state/files" ]; then
  cp "$state/files" managed
  while IFS= read -r path; do unmanage "$path"; done < managed
fi
erase /etc/kubernetes /usr/local/libexec/slipway-relay
rmdir /var/lib/kubelet 2> /dev/null || ls -A /var/lib/kubelet/ 2> /dev/null | sed 's,.*,keeping /var/lib/kubelet/&,'
rm -f /etc/apt/sources.list.d/slipway-*.list /etc/apt/keyrings/slipway-*.asc /etc/yum.repos.d/slipway-*.repo
systemctl daemon-reload
for unit in containerd systemd-timesyncd chronyd; do systemctl try-restart "$unit" 2> /dev/null || true; done
# A Slipway server on this host has its database in the same folder.
erase "$state/marks" "$state/originals" "$state/packages" "$state"/*.sums "$state/files" "$state/pending" "$state/owner"
rmdir "$state" 2> /dev/null || true
