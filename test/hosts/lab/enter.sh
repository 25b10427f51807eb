#!/usr/bin/env bash
# enter.sh COMMAND... runs a command on the lab's switch, 10.77.0.1, in namespaces of its own.
# Nothing there has a route out. When the command ends, so do all hosts.
set -euo pipefail
if [ $$ != 1 ]; then
  [ -d /sys/fs/cgroup/systemd ] || { echo "The lab needs cgroup v1." >&2; exit 1; }
  LAB_HOSTS=$(mktemp -d "${LAB:?}/hosts.XXXXXX")
  export LAB_HOSTS
  clean() {
    cat "$LAB_HOSTS"/*.cgroups 2> /dev/null | while read -r group; do [ ! -d "$group" ] || find "$group" -depth -type d -exec rmdir {} +; done
    rm -rf --one-file-system "$LAB_HOSTS"
  }
  trap clean EXIT
  unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
  exit
fi
mkdir -p /run/netns && mount -t tmpfs tmpfs /run/netns
ip link set lo up
ip link add br0 type bridge && ip address add 10.77.0.1/24 dev br0 && ip link set br0 up
"$@"
