# Stops the kubelet, so that it does not register again. Its static pods go on, as etcd needs its member's vote to let it go.
rm -f "$state/marks/joined"
systemctl -q disable --now kubelet
