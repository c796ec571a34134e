# shellcheck shell=bash disable=SC2034  # The scripts that source this file use its variables.
# Set-up shared by scripts/pick, scripts/test and .ci/run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

# Debian's names for the packages in cmake/fetch.cmake.
picker_packages=(libcli11-dev libcsv-dev libfmt-dev libhowardhinnant-date-dev libtomlplusplus-dev
  nlohmann-json3-dev tzdata zlib1g-dev)
test_packages=(libgmock-dev libgtest-dev)
benchmark_packages=(libbenchmark-dev)
# What the targets in cmake/components need besides. These are never fetched.
component_packages=(libboost1.81-dev libcpp-httplib-dev libhiredis-dev libssl-dev pkg-config)
# What only an example needs.
example_packages=(libpoco-dev)
# What the benchmarks' peers need from Debian, which has no folly.
peer_packages=(libabsl-dev)
folly_version=2026.01.19.00
# The commit of release 1.0.
first_release=5319ca7fbe8b249f138817913d4ce37edbcea0d4
# The commit of release 1.1.
second_release=7d64903eb63e0b3009c25355b411c8a85ac32dcd

say() { printf 'sluice: %s\n' "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Installs with apt those of the named packages that are missing. Fails if it cannot.
install_packages() {
  has apt-get || return 1
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if (($(id -u) == 0)); then
    say "installing with apt: ${missing[*]}"
  elif has sudo; then
    say "installing with apt, through sudo: ${missing[*]}"
    apt=(sudo "${apt[@]}")
  else
    say "not root and no sudo, so cannot install: ${missing[*]}"
    return 1
  fi
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists it has"
  "${apt[@]}" install -y --no-remove --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# require_programs PROGRAM:PACKAGE... installs the package of each program that is not on the PATH.
require_programs() {
  local pair programs=() packages=()
  for pair in "$@"; do
    has "${pair%:*}" && continue
    programs+=("${pair%:*}")
    packages+=("${pair#*:}")
  done
  ((${#packages[@]} == 0)) || install_packages "${packages[@]}" ||
    fail "install these programs, then run this again: ${programs[*]}"
}

# Installs the build tools and the named libraries.
prepare() {
  local programs=(cmake:cmake make:make)
  [[ -n ${CXX:-} ]] || programs+=(c++:g++)
  require_programs "${programs[@]}"
  install_packages "$@" || say "CMake will fetch pinned versions of the libraries that it lacks"
}

# One by one, since a system may lack one of them, or hold another version that it would replace.
provide_component_packages() {
  local package
  for package in "${component_packages[@]}"; do
    install_packages "$package" || say "going on without $package"
  done
}

services_started_at_boot() {
  find /etc/systemd/system/multi-user.target.wants -type l 2>/dev/null | sort || true
}

# require_servers PROGRAM:PACKAGE... is require_programs for servers that the tests start themselves.
# Debian would run each as a service, at once unless policy-rc.d forbids it, and at every boot.
require_servers() (
  local pair missing=() as_root=() policy=/usr/sbin/policy-rc.d services
  for pair in "$@"; do has "${pair%:*}" || [[ -x /usr/sbin/${pair%:*} ]] || missing+=("$pair"); done
  ((${#missing[@]} > 0)) || return 0
  (($(id -u) == 0)) || as_root=(sudo)
  if has apt-get && [[ ! -e $policy ]]; then
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
    trap '"${as_root[@]}" rm /usr/sbin/policy-rc.d' EXIT
  fi
  services=$(services_started_at_boot)
  require_programs "${missing[@]}"
  services_started_at_boot | comm -13 <(echo "$services") - | xargs -r "${as_root[@]}" rm
)

# Debian's redis-tools holds the server under another name, and its redis-server adds only a link
# and a service. So the link is made under build/, and no service comes into being.
provide_redis() {
  has redis-server || has valkey-server || {
    install_packages redis-tools && mkdir -p "$root/build/bin" &&
      ln -sf /usr/bin/redis-check-rdb "$root/build/bin/redis-server" && PATH=$root/build/bin:$PATH
  } || say "going on without redis-server"
  has openssl || install_packages openssl || say "going on without openssl"
}

# install_from_conda PREFIX PACKAGE...
install_from_conda() {
  has micromamba || fail "install micromamba, which gets these from conda-forge: ${*:2}"
  say "installing with micromamba, in ${1#"$root"/}: ${*:2}"
  quietly micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# It is large, so it is not among the component_packages, which scripts/test installs.
provide_grpc() {
  pkg-config --exists grpc++ || install_packages libgrpc++-dev ||
    fail "install gRPC for C++, then run this again"
}

# Points SLUICE_VALKEY_PREFIX at Valkey and hiredis 1.x, unless it is set. With micromamba, installs
# them under build/.
provide_valkey() {
  [[ -z ${SLUICE_VALKEY_PREFIX:-} ]] && has micromamba || return 0
  export SLUICE_VALKEY_PREFIX=$root/build/valkey
  [[ ! -x $SLUICE_VALKEY_PREFIX/bin/valkey-server ]] || return 0
  install_from_conda "$SLUICE_VALKEY_PREFIX" valkey-server 'libhiredis>=1'
}

# Points SLUICE_FOLLY_PREFIX at folly, unless it is set. With micromamba, installs it under build/.
provide_folly() {
  [[ -z ${SLUICE_FOLLY_PREFIX:-} ]] && has micromamba || return 0
  export SLUICE_FOLLY_PREFIX=$root/build/folly
  [[ ! -f $SLUICE_FOLLY_PREFIX/include/folly/TokenBucket.h ]] || return 0
  install_from_conda "$SLUICE_FOLLY_PREFIX" "folly=$folly_version"
}

provide_aarch64() {
  require_programs aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64:qemu-user
  [[ -d /usr/src/googletest ]] || install_packages googletest
}

# has_key_benchmark PRESET succeeds if that configured build has sluice-bench-keys. Where folly was
# provided, it must.
has_key_benchmark() {
  grep -q sluice-bench-keys "$root/build/$1/compile_commands.json" && return
  [[ -z ${SLUICE_FOLLY_PREFIX:-} ]] ||
    fail "sluice-bench-keys needs Abseil, and folly in $SLUICE_FOLLY_PREFIX"
  say "skipping sluice-bench-keys: install micromamba, or set SLUICE_FOLLY_PREFIX"
  return 1
}

# extract_commit COMMIT FOLDER PATH... copies those paths of a commit into the folder.
extract_commit() {
  git -C "$root" cat-file -e "$1^{commit}" 2>/dev/null ||
    fail "commit $1 is not here. This needs a clone with its history: try git fetch --unshallow"
  mkdir -p "$2"
  git -C "$root" archive "$1" "${@:3}" | tar -x -C "$2"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  cmake -S "$root" --preset "$1" -DSLUICE_FETCH_DEPENDENCIES=ON "${@:2}"
}

test_preset() {
  quietly configure "$1"
  cmake --build --preset "$1" --parallel "$jobs"
  ctest --preset "$1" --parallel "$jobs"
}

# Runs a command and shows its output, on stderr, only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  return 1
}
