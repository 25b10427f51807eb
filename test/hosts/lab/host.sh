#!/usr/bin/env bash
# host.sh up|down N boots or kills host hN at 10.77.0.(10+N): a Debian root on overlayfs, with systemd as PID 1.
# Its disk outlives it. It is a fixture, not a security boundary. It runs within enter.sh.
set -euo pipefail
n=$2 name=h$2 address=10.77.0.$((10 + $2))
home=${LAB_HOSTS:?}/$name root=$LAB_HOSTS/$name/root
hierarchies='cpu cpuacct cpuset memory devices freezer blkio pids systemd unified'

up() {
  ip netns add "$name"
  ip link add "v$n" type veth peer name eth0 address "02:77:00:00:00:$(printf %02x "$n")" netns "$name" && ip link set "v$n" master br0 up
  ip -n "$name" link set lo up && ip -n "$name" address add "$address/24" dev eth0 && ip -n "$name" link set eth0 up
  ip -n "$name" route add 10.96.0.0/12 dev eth0 # For Services. There is no default route.
  mkdir -p "$home"/{upper,work,root,sysctls}
  [ -d "$home/var" ] || cp -a "$LAB/debian/root/var" "$home/var"
  # Its cgroups sit below the caller's, so that those limits still hold.
  for hierarchy in $hierarchies; do
    case $hierarchy in unified) key='' ;; systemd) key=name=systemd ;; *) key=$hierarchy ;; esac
    parent=/sys/fs/cgroup/$hierarchy$(awk -F : -v key="$key" '$2 == key { print $3 }' /proc/self/cgroup)
    group=${parent%/}/slipway-${LAB_HOSTS##*.}-$name
    mkdir -p "$group" && echo "$group"
    if [ "$hierarchy" = cpuset ]; then cp "$parent"/cpuset.{cpus,mems} "$group"; fi
  done > "$home.cgroups"
  (
    while read -r group; do echo "$BASHPID" > "$group/cgroup.procs"; done < "$home.cgroups"
    echo "$BASHPID" > "$home/pid"
    exec setsid nsenter --net="/run/netns/$name" unshare --mount --uts --ipc --pid --cgroup --fork --kill-child "$0" boot "$n"
  ) < /dev/null > "$home/boot.log" 2>&1 &
  for _ in {1..300}; do (: < "/dev/tcp/$address/22") 2> /dev/null && return; sleep .1; done
  cat "$home/boot.log" "$home/console.log" >&2
  return 1
}

boot() {
  mount -t overlay overlay -o "lowerdir=$LAB/debian/root,upperdir=$home/upper,workdir=$home/work" "$root"
  mount --bind "$home/var" "$root/var" # containerd's overlays cannot sit on another.
  hostname "$name" && echo "$name" > "$root/etc/hostname"
  printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" > "$root/etc/hosts"
  install -D -m 600 "$LAB_HOSTS/key.pub" "$root/root/.ssh/authorized_keys"
  mount -t proc proc "$root/proc"
  # Only the sysctls of its own network can be written. Those that the kubelet sets are plain files.
  mount --bind "$root/proc/sys" "$root/proc/sys" && mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
  mount -o remount,bind,ro "$root/proc/sys"
  [ ! -e "$root/proc/sysrq-trigger" ] || mount --bind -o ro "$root/proc/sysrq-trigger" "$root/proc/sysrq-trigger"
  for setting in vm/{overcommit_memory=1,panic_on_oom=0} kernel/{panic=10,panic_on_oops=1,keys/root_maxkeys=1000000,keys/root_maxbytes=25000000}; do
    path=${setting%=*}
    echo "${setting#*=}" > "$home/sysctls/${path##*/}" && mount --bind "$home/sysctls/${path##*/}" "$root/proc/sys/$path"
  done
  mount -t sysfs -o ro sysfs "$root/sys" && mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
  for hierarchy in $hierarchies; do
    case $hierarchy in unified) how=(-t cgroup2) ;; systemd) how=(-t cgroup -o 'none,name=systemd') ;; *) how=(-t cgroup -o "$hierarchy") ;; esac
    mkdir "$root/sys/fs/cgroup/$hierarchy" && mount "${how[@]}" cgroup "$root/sys/fs/cgroup/$hierarchy"
  done
  mount -t tmpfs -o mode=755 tmpfs "$root/dev"
  for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 kmsg:1:3; do # kmsg is another null.
    IFS=: read -r file major minor <<< "$device" && mknod -m 666 "$root/dev/$file" c "$major" "$minor"
  done
  mkdir "$root"/dev/{pts,shm} && mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts "$root/dev/pts" && ln -s pts/ptmx "$root/dev/ptmx"
  touch "$root/dev/console" "$home/console.log" && mount --bind "$home/console.log" "$root/dev/console"
  mount -t tmpfs -o mode=755 tmpfs "$root/run"
  cd "$root" && mkdir -p .old && pivot_root . .old && cd / && hash -r && umount -l /.old && rmdir /.old
  mount --make-rshared /
  ssh-keygen -A > /dev/null
  exec env -i container=lab /usr/bin/setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control,-audit_read /lib/systemd/systemd
}

init() { pgrep -P "$(cat "$home/pid")"; }

# The kernel ends all else in a PID namespace with its first process.
down() {
  first=$(init) && kill -9 "$first"
  while [ -e "/proc/$first/ns/net" ]; do sleep .1; done
  ip link delete "v$n" && ip netns delete "$name"
}

# sh runs standard input on the host, as someone at its console would.
sh() { nsenter --target "$(init)" --all env -i PATH=/usr/sbin:/usr/bin KUBECONFIG=/etc/kubernetes/admin.conf bash -se; }

"$1"
