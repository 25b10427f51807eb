# Imports the payload into containerd. Images that could not be pulled again are kept from the garbage collector.
ctr images import - > /dev/null
[ ! -e name ] || ctr images tag --force "$(cat name)" "$(cat alias)" > /dev/null
for image in $(ctr images ls -q 'labels."io.cri-containerd.pinned"!=pinned'); do
  case $image in "$(cat keep)"*) ctr images label "$image" io.cri-containerd.pinned=pinned > /dev/null ;; esac
done
