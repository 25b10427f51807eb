# Installs containerd if there is none, and some of Kubernetes' programs at one version.
. /etc/os-release
version=$(cat version)
repository=$(cat kubernetes-mirror)/core:/stable:/v${version%.*}
docker=$(cat containerd-mirror)/linux

if has apt-get; then
  get() { apt-get -qq -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0 "$@" < /dev/null; }
  # source_of NAME KEY SOURCE
  source_of() {
    mkdir -p /etc/apt/keyrings
    curl -fsSL --retry 3 -o "/etc/apt/keyrings/slipway-$1.asc" "$2"
    printf 'deb [signed-by=/etc/apt/keyrings/slipway-%s.asc] %s\n' "$1" "$3" > "/etc/apt/sources.list.d/slipway-$1.list"
  }
  source_of kubernetes "$repository/deb/Release.key" "$repository/deb/ /"
  case "$ID ${ID_LIKE:-}" in
    *ubuntu*) docker=$docker/ubuntu release=${UBUNTU_CODENAME:-$VERSION_CODENAME} ;;
    *) docker=$docker/debian release=$VERSION_CODENAME ;;
  esac
  has containerd || source_of containerd "$docker/gpg" "$docker $release stable"
  within 300 get update
  has containerd || get install containerd.io
  set --
  while read -r program; do set -- "$@" "$program=$version-*"; done < programs
  get install --reinstall --allow-downgrades --allow-change-held-packages "$@"
  xargs apt-mark hold < programs
else
  # source_of NAME URL KEY EXCLUDED
  source_of() {
    printf '[slipway-%s]\nname=%s\nbaseurl=%s\ngpgcheck=1\ngpgkey=%s\nexclude=%s\n' "$1" "$1" "$2" "$3" "$4" > "/etc/yum.repos.d/slipway-$1.repo"
  }
  source_of kubernetes "$repository/rpm/" "$repository/rpm/repodata/repomd.xml.key" 'kubelet kubeadm kubectl'
  case $ID in fedora | rhel) docker=$docker/$ID ;; *) docker=$docker/centos ;; esac
  if ! has containerd; then
    source_of containerd "$docker/\$releasever/\$basearch/stable" "$docker/gpg" ''
    dnf -q -y install containerd.io
  fi
  set --
  while read -r program; do set -- "$@" "$program-$version"; done < programs
  dnf -q -y install --setopt=disable_excludes=slipway-kubernetes "$@"
fi
