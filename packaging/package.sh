#!/usr/bin/env bash
# ./dev package
set -euo pipefail
repository=$(dirname "$(dirname "$(readlink -f "$0")")")

usage() {
  cat <<EOF
usage: ./dev package [--build DIR] [--output DIR]
       ./dev package --prove [--root DIR] [STEP...] [-- ARG...]

Builds Freshet and makes a .deb of it, in build/ unless --output names a folder. With --build, it
packages the program in that CMake build folder as it is.

--prove, as root, tries the last commit in a bare Debian 12 made by debootstrap, in build-root/
unless --root names a folder. The folder is kept between runs. Steps, by default all three:
  demo    ./dev demo, as in the README, ended by Ctrl-C once the shop is running
  deb     ./dev package; then install, run, upgrade and purge it in a second bare root
  test    ./dev test, as in the README, with the ARGs
EOF
}

build='' output=''
while (($#)); do
  case $1 in
    --prove) exec bash "$repository/packaging/prove.sh" "${@:2}" ;;
    --build) build=${2:?--build needs a folder} ;;
    --output) output=${2:?--output needs a folder} ;;
    -h | --help) usage; exit ;;
    *) usage >&2; exit 2 ;;
  esac
  shift 2
done

if [[ ! $build ]]; then
  (cd "$repository"; source tools/install.sh; apt_install dpkg-dev file)
  "$repository/dev" build
  build=$repository/build
fi
if [[ ! -x $build/freshet || ! -f $build/CPackConfig.cmake ]]; then
  echo "dev: $build has no built Freshet: run ./dev build, or name another folder" >&2
  exit 1
fi

umask 022
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
cpack --config "$build/CPackConfig.cmake" -B "$staging" >&2
output=${output:-$build}
mkdir -p "$output"
for package in "$staging"/*.deb; do
  mv "$package" "$output/"
  echo "$output/${package##*/}"
done
