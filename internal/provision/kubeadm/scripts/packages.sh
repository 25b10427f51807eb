# Installs containerd if there is none, and some of Kubernetes' programs at one version.
. /etc/os-release
version=$(cat version)
repository=$(cat kubernetes-mirror)/core:/stable:/v${version%.*}
docker=$(cat containerd-mirror)/linux

if has apt-get; then
  # apt reads none of its sources if two name one repository with different keys. So these commands get a list of their
  # own: the host's sources, with Slipway's in place of any for the same programs.
  mkdir sources
  get() {
    apt-get -qq -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0 \
      -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/sources" -o APT::Get::List-Cleanup=false \
      -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$@" < /dev/null
  }
  # drop_sources TEXT takes the entries that hold a text out of that list, and succeeds if there was one.
  drop_sources() {
    rm -f dropped
    for file in sources/*; do
      case $file in *.sources) separator='' ;; *) separator='\n' ;; esac
      awk -v RS="$separator" -v text="$1" '
        { entry = $0; gsub(/#[^\n]*/, "", entry); gsub(/%3[aA]/, ":", entry) }
        index(entry, text) { print "" > "dropped"; next }
        { print; print "" }' "$file" > kept
      mv kept "$file"
    done
    [ -e dropped ]
  }
  # source_of NAME KEY SOURCE
  source_of() {
    mkdir -p /etc/apt/keyrings
    curl -fsSL --retry 3 -o "/etc/apt/keyrings/slipway-$1.asc" "$2"
    printf 'deb [signed-by=/etc/apt/keyrings/slipway-%s.asc] %s\n' "$1" "$3" > "sources/slipway-$1.list"
  }
  case "$ID ${ID_LIKE:-}" in
    *ubuntu*) docker=$docker/ubuntu release=${UBUNTU_CODENAME:-$VERSION_CODENAME} ;;
    *) docker=$docker/debian release=$VERSION_CODENAME ;;
  esac
  parts=/etc/apt/sources.list.d
  rm -f "$parts/slipway-kubernetes.list" # It would clash with a source that the host gets later.
  cat /etc/apt/sources.list > sources/00-slipway-main.list 2> /dev/null || true
  for file in "$parts"/*.list "$parts"/*.sources; do
    [ ! -f "$file" ] || [ "$file" = "$parts/slipway-containerd.list" ] || cp "$file" sources/
  done
  # Those of other minor versions go too, as their keys may have expired.
  for text in /core:/stable:/ kubernetes-xenial; do drop_sources "$text" || true; done
  own_docker=false
  if drop_sources "$(printf %s "${docker#*://}" | sed 's,^[^/]*@,,')"; then
    own_docker=true
    rm -f "$parts/slipway-containerd.list"
  fi
  source_of kubernetes "$repository/deb/Release.key" "$repository/deb/ /"
  if ! has containerd; then
    source_of containerd "$docker/gpg" "$docker $release stable"
    $own_docker || install -D -m 644 -t "$parts" sources/slipway-containerd.list # The host's own upgrades bring its fixes.
  fi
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
