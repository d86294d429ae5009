#!/usr/bin/env bash
# ./dev package --prove: see package.sh for its usage.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source tools/install.sh

roots=$PWD/build-root
if [[ ${1:-} == --root ]]; then
  roots=$(realpath -m "${2:?--root needs a folder}")
  shift 2
fi
steps=()
while (($#)) && [[ $1 != -- ]]; do
  steps+=("$1")
  shift
done
((${#steps[@]})) || steps=(demo deb test)
test_arguments=("${@:2}")
((EUID == 0)) || fail "--prove needs root, for debootstrap and chroot"

# inside ROOT COMMAND: its mounts and processes are in namespaces that end with it.
inside() {
  local name network=()
  for name in http_proxy https_proxy no_proxy; do
    [[ ! -v $name ]] || network+=("$name=${!name}")
  done
  unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$0" "$0"
    mount -t proc proc "$0/proc"
    mount --rbind /dev "$0/dev"
    exec chroot "$0" "$@"' "$roots/$1" \
    env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "${network[@]}" bash -ec "$2"
}

# A fresh copy of the bare system, which knows the host's names and any CA of its network.
new_root() {
  if [[ ! -d $roots/bare ]]; then
    apt_install debootstrap git
    mkdir -p "$roots"
    rm -rf --one-file-system "$roots/unfinished"
    debootstrap --variant=minbase bookworm "$roots/unfinished" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    mv "$roots/unfinished" "$roots/bare"
  fi
  rm -rf --one-file-system "${roots:?}/$1"
  cp -a "$roots/bare" "$roots/$1"
  sed -i 'p; s/ bookworm /-security bookworm-security /' "$roots/$1/etc/apt/sources.list"
  cp /etc/hosts /etc/resolv.conf "$roots/$1/etc/"
  [[ ! -d /usr/local/share/ca-certificates ]] ||
    cp -rL /usr/local/share/ca-certificates "$roots/$1/usr/local/share/"
}

check_out() {
  [[ -d $roots/source ]] || new_root source
  local clone=$roots/source/freshet
  [[ -d $clone ]] || git clone --quiet "file://$PWD" "$clone"
  git -C "$clone" fetch --quiet "file://$PWD" HEAD
  git -C "$clone" checkout --quiet --force --detach FETCH_HEAD
}

prove_test() { inside source "cd /freshet; ./dev test ${test_arguments[*]@Q}"; }

prove_demo() {
  inside source '
    cd /freshet
    set -m
    : >/tmp/demo.log
    PYTHONUNBUFFERED=1 ./dev demo > >(tee /tmp/demo.log) 2>&1 &
    demo=$!
    until grep -q "Press Ctrl-C" /tmp/demo.log; do kill -0 $demo; sleep 1; done
    kill -INT $demo
    wait $demo'
}

# The second root has nothing but what the package depends on. The servers come after that is shown.
prove_deb() {
  inside source 'cd /freshet; rm -rf /tmp/deb; ./dev package --output /tmp/deb'
  new_root installed
  cp "$roots"/source/tmp/deb/*.deb "$roots/installed/tmp/freshet.deb"
  cp tools/apt-install.sh packaging/try_installed.sh "$roots/installed/tmp/"
  inside installed 'bash /tmp/try_installed.sh'
}

for step in "${steps[@]}"; do
  declare -F "prove_$step" >/dev/null || fail "there is no step '$step': see ./dev package --help"
done
check_out
for step in "${steps[@]}"; do
  "prove_$step"
  echo "== proved: $step"
done
