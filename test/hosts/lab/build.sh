#!/usr/bin/env bash
# Builds, once, what the lab's hosts need in $LAB: a Debian root, a bundle for each Kubernetes version, and a mirror.
# It needs root, apt-get, gpg, micromamba, Go and a C compiler.
set -euo pipefail
mkdir -p "${LAB:?}" && cd "$LAB"

# once NAME COMMAND... runs a command that fills a new folder, unless that has finished before.
once() {
  [ -e "$1.finished" ] && return
  echo "Building $1 in $LAB; this happens once." >&2
  rm -rf --one-file-system "$1" && mkdir -p "$1"
  (cd "$1" && "${@:2}") > "$1.log" 2>&1 &
  wait $! || { tail -n 30 "$1.log" >&2; exit 1; }
  touch "$1.finished"
}

debian() {
  local mirror packages=systemd,systemd-sysv,systemd-timesyncd,dbus,openssh-server,sudo,curl,procps,kmod,busybox-static
  packages+=,containerd,runc,containernetworking-plugins,iptables,iproute2,conntrack
  # shellcheck disable=SC2016 # apt-get fills it in.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  apt-get download debootstrap && dpkg -x debootstrap_*.deb tools
  DEBOOTSTRAP_DIR=$PWD/tools/usr/share/debootstrap unshare --mount --pid --fork \
    tools/usr/sbin/debootstrap --variant=minbase --include=$packages bookworm root "$mirror"
  : > root/etc/machine-id
  : > root/etc/apt/sources.list
  rm -f root/var/lib/dbus/machine-id root/etc/ssh/ssh_host_* root/var/cache/apt/archives/*.deb root/var/lib/apt/lists/*_* root/etc/resolv.conf
  echo 'nameserver 127.0.0.1' > root/etc/resolv.conf
  # These would act on the kernel, which the hosts share with this machine.
  for unit in systemd-{sysctl,binfmt,modules-load,pstore,random-seed,remount-fs}.service proc-sys-fs-binfmt_misc.automount \
    sys-kernel-{debug,tracing,config}.mount sys-fs-fuse-connections.mount dev-hugepages.mount systemd-journald-audit.socket \
    console-getty.service getty.target {apt-daily,apt-daily-upgrade,e2scrub_all,fstrim}.timer e2scrub_reap.service; do
    ln -sf /dev/null "root/etc/systemd/system/$unit"
  done
  install -D /dev/stdin root/etc/systemd/journald.conf.d/lab.conf <<< $'[Journal]\nReadKMsg=no\nAudit='
  cat > root/etc/containerd/config.toml << 'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  # Without CAP_SYS_RESOURCE no pod starts otherwise.
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
END
}

kubernetes() {
  micromamba create --yes --quiet --prefix "$PWD/conda" --override-channels --channel conda-forge "kubernetes-server=$1" "kubernetes-client=$1"
}

# conda-forge stops at etcd 3.4, and etcd's replace directives rule out go install.
etcd() {
  printf 'package main\nimport ("os"; "go.etcd.io/etcd/server/v3/etcdmain")\nfunc main() { etcdmain.Main(os.Args) }\n' > main.go
  go mod init lab/etcd && go get "go.etcd.io/etcd/server/v3/etcdmain@v$1" && CGO_ENABLED=0 go build -ldflags '-s -w' -o etcd .
}

# image FILE NAME ENTRYPOINT packs the folder named layer, and empties it.
image() {
  tar -C layer -cf layer.tar .
  printf '{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"], "Entrypoint": %s},
    "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' "$3" "$(sha256sum < layer.tar | cut -c 1-64)" > config.json
  printf '[{"Config": "config.json", "RepoTags": ["lab.invalid/%s"], "Layers": ["layer.tar"]}]' "$2" > manifest.json
  tar -cf "$1" manifest.json config.json layer.tar
  rm -r layer layer.tar config.json manifest.json && mkdir layer
}

# borrow copies files of the Debian root into the layer.
borrow() { for file; do mkdir -p "layer${file%/*}" && chroot "$LAB/debian/root" cat "$file" > "layer$file" && chmod 755 "layer$file"; done; }

bundle() {
  local version=$1 etcd=$2 pause=$3 programs=$LAB/kubernetes-$1/conda/bin root=$LAB/debian/root
  mkdir -p amd64/{bin,images/control-plane} layer && cd amd64 && mv ../layer .
  cp "$programs"/{kubeadm,kubelet,kubectl} bin/
  # kubeadm upgrade runs it with an argument, and expects it to exit.
  cc -static -Os -x c -o layer/pause - << 'END'
#include <signal.h>
#include <unistd.h>
int main(int argc, char **argv) { signal(SIGTERM, _exit); signal(SIGCHLD, SIG_IGN); while (argc == 1) pause(); }
END
  image images/pause.tar "pause:$pause" '["/pause"]'
  mkdir layer/{bin,tmp} && cp "$root/bin/busybox" layer/bin/ && chroot layer /bin/busybox --install -s /bin
  image images/busybox.tar busybox:1 null
  for program in kube-{apiserver,controller-manager,scheduler}; do
    borrow /lib64/ld-linux-x86-64.so.2 # conda-forge's builds need it, though ldd calls them static.
    install -D -t layer/usr/local/bin "$programs/$program"
    image "images/control-plane/$program.tar" "$program:v$version" null
  done
  install -D -t layer/usr/local/bin "$LAB/etcd-$etcd/etcd"
  image images/control-plane/etcd.tar "etcd:$etcd-0" null
  # kube-proxy is no part of the bundle: the test that wants it serves it from a registry.
  # shellcheck disable=SC2046 # One library on each line.
  borrow /usr/sbin/{xtables-nft-multi,conntrack} /lib/x86_64-linux-gnu/libm.so.6 \
    $(chroot "$root" ldd /usr/sbin/{xtables-nft-multi,conntrack} | grep -oE '/lib[^ ]*\.so[^ ]*' | sort -u)
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "layer/usr/sbin/$name"; done
  mkdir -p layer/{run,tmp,usr/lib/x86_64-linux-gnu} && cp -a "$root/usr/lib/x86_64-linux-gnu/xtables" layer/usr/lib/x86_64-linux-gnu/
  install -D -t layer/usr/local/bin "$programs/kube-proxy"
  image ../kube-proxy.tar "kube-proxy:v$version" null
  rmdir layer
}

# package NAME VERSION packs the folder of that name, and lists it in Packages.
package() {
  install -D /dev/stdin "$1/DEBIAN/control" <<< "$(printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: the lab\nDescription: for tests' "$1" "$2")"
  dpkg-deb -Znone --build "$1" "$1.deb" && rm -r "$1"
  { dpkg-deb --field "$1.deb"; printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' "$1.deb" "$(stat -c %s "$1.deb")" "$(sha256sum < "$1.deb" | cut -c 1-64)"; } >> Packages
}

# sign FOLDER INDEX FIELDS writes the InRelease of a folder.
sign() { printf '%s\nDate: %s\nSHA256:\n %s %s %s\n' "$3" "$(date -Ru)" "$(sha256sum < "$1/$2" | cut -c 1-64)" "$(stat -c %s "$1/$2")" "$2" | gpg --clearsign > "$1/InRelease"; }

# mirror has the layout of the official repositories, with packages of the lab's own programs.
mirror() {
  local root=$LAB/debian/root
  export GNUPGHOME=$PWD/keys && mkdir -m 700 keys && gpg --batch --passphrase '' --quick-generate-key lab rsa3072 sign never
  for version in 1.33.4 1.34.3; do (
    mkdir -p "core:/stable:/v${version%.*}/deb" && cd "core:/stable:/v${version%.*}/deb"
    install -D -m 644 /dev/stdin kubelet/lib/systemd/system/kubelet.service << 'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
END
    for program in kubeadm kubelet kubectl; do
      install -D -t "$program/usr/bin" "$LAB/bundle/v$version/amd64/bin/$program" && package "$program" "$version-1.1"
    done
    sign . Packages 'Origin: lab' && gpg --armor --export > Release.key
  ) done
  mkdir -p linux/debian/dists/bookworm/stable/binary-amd64 && cd linux/debian
  install -D -t containerd.io/usr/bin "$root"/usr/bin/{containerd,containerd-shim-runc-v2,ctr}
  install -D -m 644 -t containerd.io/lib/systemd/system "$root/lib/systemd/system/containerd.service"
  package containerd.io 1.6.20-1 && mv Packages dists/bookworm/stable/binary-amd64/
  sign dists/bookworm stable/binary-amd64/Packages $'Suite: bookworm\nComponents: stable\nArchitectures: amd64' && gpg --armor --export > gpg
  gpgconf --kill gpg-agent
}

once debian debian
mkdir -p bundle
for release in 1.33.4:3.5.21:3.10 1.34.3:3.6.5:3.10.1; do
  IFS=: read -r version etcd pause <<< "$release"
  once "kubernetes-$version" kubernetes "$version"
  once "etcd-$etcd" etcd "$etcd"
  once "bundle/v$version" bundle "$version" "$etcd" "$pause"
done
once mirror mirror
