# Installs what is missing on Debian 12, as root or through sudo. Sourced by ./dev.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/freshet
VENV=$CACHE/venv
export PATH=$VENV/bin:$PATH
export PYTHONPATH=$PWD/tests

# The folder under $CACHE/servers, which is the name that tests use, and conda-forge packages.
declare -A CONDA_SERVERS=(
  [mysql-8.0]=mysql-server=8.0
  [mysql-8.4]=mysql-server=8.4
  [mysql-9]=mysql-server=9.6
  [postgres-14]=postgresql=14
  [postgres-16]=postgresql=16
  [postgres-17]=postgresql=17
  [postgres-18]=postgresql=18
  [opensearch]="opensearch=2.19 openjdk=21"
  [redis-8]=redis-server=8
  [valkey-9]=valkey-server=9
)

install_compiler() {
  apt_install g++ cmake ninja-build pkgconf ccache mold \
    libabsl-dev libboost1.81-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libgrpc++-dev \
    libisal-dev libjs-chart.js libmariadb-dev libpq-dev libprotozero-dev librdkafka-dev \
    libsimdjson-dev libspdlog-dev libsqlite3-dev libssl-dev libxxhash-dev libyaml-cpp-dev \
    libzstd-dev prometheus-cpp-dev zlib1g-dev
}

install_demo() {
  apt_install mariadb-server mariadb-client redis-server
  pip_install requirements.txt
}

install_linters() {
  install_compiler
  # llvm-19 has the symbolizer, without which a sanitizer's report is bare addresses.
  apt_install clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev llvm-19 \
    libgmock-dev libgtest-dev librapidcheck-dev
  pip_install requirements.txt requirements-dev.txt
}

install_servers_and_peers() {
  install_demo
  apt_install postgresql-15 nutcracker openssl libhiredis-dev chromium iproute2 \
    dpkg-dev file git man-db fish zsh systemd
  command -v javac >/dev/null || apt_install default-jdk-headless
  command -v mvn >/dev/null || apt_install maven
  install_go
  conda_install
}

# Debian 12's Go is too old for the client libraries.
install_go() {
  [[ -x $CACHE/go/bin/go ]] && PATH=$CACHE/go/bin:$PATH
  go version 2>/dev/null | grep -qE ' go1\.(2[6-9]|[3-9][0-9])' && return
  if ! command -v micromamba >/dev/null; then
    echo "Going without Go 1.26, which needs micromamba on the PATH"
    return
  fi
  echo "Installing Go"
  micromamba create --quiet --yes --prefix "$CACHE/go" --override-channels --channel conda-forge \
    go-nocgo=1.26
  PATH=$CACHE/go/bin:$PATH
}

install_everything() {
  install_linters
  install_servers_and_peers
}

fail() {
  echo "dev: $*" >&2
  exit 1
}

apt_install() {
  command -v dpkg-query >/dev/null || fail "this needs Debian 12, to install: $*"
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  if ((EUID == 0)); then
    bash tools/apt-install.sh "${missing[@]}"
  else
    command -v sudo >/dev/null || fail "run this as root: tools/apt-install.sh ${missing[*]}"
    sudo bash tools/apt-install.sh "${missing[@]}"
  fi
}

# The environment keeps a copy of each requirements file that it has installed.
pip_install() {
  if [[ ! -x $VENV/bin/pip ]]; then
    apt_install python3-venv ca-certificates
    /usr/bin/python3 -m venv --clear "$VENV"
  fi
  local file
  for file; do
    cmp -s "$file" "$VENV/$file" && continue
    "$VENV/bin/pip" install --quiet --disable-pip-version-check --requirement "$file"
    cp "$file" "$VENV/$file"
  done
}

conda_install() {
  local name prefix packages
  for name in "${!CONDA_SERVERS[@]}"; do
    prefix=$CACHE/servers/$name
    read -ra packages <<<"${CONDA_SERVERS[$name]}"
    compgen -G "$prefix/conda-meta/${packages[0]/=/-}*.json" >/dev/null && continue
    if ! command -v micromamba >/dev/null; then
      echo "Going without $name, which needs micromamba on the PATH"
      continue
    fi
    echo "Installing $name"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      "${packages[@]}"
  done
}
