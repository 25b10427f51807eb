# Gives the kubelet the client certificate of a kubeconfig, in the place where it has its old one.
field() { sed -n "s/^ *client-$1-data: *//p" kubeconfig; }
current=$(kubelet_certificate)
if [ -n "$current" ]; then # It is a link, which the kubelet moves when it rotates its certificate.
  { field certificate | base64 -d && field key | base64 -d; } > pair
  new=${current%/*}/kubelet-client-$(date +%Y-%m-%d-%H-%M-%S).pem
  install -D -m 600 pair "$new"
  ln -sf "$new" "$current"
else
  for part in certificate key; do printf 's,(client-%s-data:).*,\\1 %s,\n' "$part" "$(field "$part")"; done > edits
  sed -E -i -f edits /etc/kubernetes/kubelet.conf
fi
systemctl restart kubelet
