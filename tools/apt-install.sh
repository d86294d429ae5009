#!/usr/bin/env bash
# Installs Debian packages for their programs alone: a service that comes with one is neither
# started now nor enabled at boot. Services that were there before are left as they are.
set -euo pipefail

policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm -f "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

services() { [[ ! -d /etc/init.d ]] || ls /etc/init.d; }
before=$(services)

export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 install --no-install-recommends "$@"

for service in $(comm -13 <(echo "$before") <(services)); do
  case $service in
    mariadb | nutcracker | postgresql | redis-server) update-rc.d "$service" disable ;;
  esac
done
