#!/usr/bin/env bash
# Installs the pinned programs that are named, unless they are there already,
# and prints the path of each on a line of its own.
#
# The pins are in hack/tools. A folder of the cache is named for the digest of its pins,
# so every checkout shares it and a changed pin gets a new one.
set -euo pipefail

pins=$(CDPATH='' cd "$(dirname "$0")/tools" && pwd)
cache=${KOPS_KARPENTER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/kops-karpenter}
conda_programs="actionlint etcd helm jq kube-apiserver kube-controller-manager kube-scheduler kubectl mypy parliament python ruff tofu"
go_programs="channels containerd golangci-lint karpenter karpenter-1.13 kops-1.36 kops-1.37 kops-controller-1.36 kops-controller-1.37 nodeup-1.36 nodeup-1.37"
debian_programs="qemu-system-x86_64 socat xz resize2fs"

fail() {
  echo "install-tools: $*" >&2
  exit 1
}

digest() {
  cat "$@" | if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c1-12
}

# lock FILE waits until no living process holds FILE, and then holds it. macOS has no flock.
lock() {
  local holder
  until ln -s $$ "$1" 2>/dev/null; do
    [[ -w $cache ]] || fail "cannot write to $cache; set KOPS_KARPENTER_TOOLS to another folder"
    holder=$(readlink "$1") || continue
    if kill -0 "$holder" 2>/dev/null; then sleep 1; else rm -f "$1"; fi
  done
}

# once DIR COMMAND... has COMMAND fill DIR. An install that was cut short lacks the mark, and starts afresh.
once() {
  local dir=$1
  shift
  [[ ! -e $dir/.installed ]] || return 0
  lock "$dir.lock"
  if [[ ! -e $dir/.installed ]]; then
    echo "install-tools: installing $dir" >&2
    rm -rf "$dir"
    "$@" >&2
    touch "$dir/.installed"
  fi
  rm "$dir.lock"
}

# from_conda_forge DIR FILE
from_conda_forge() {
  command -v micromamba >/dev/null ||
    fail "micromamba is not on PATH. It installs the programs in $2; see https://mamba.readthedocs.io"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge --file "$2"
}

create_environment() {
  from_conda_forge "$1" "$pins/conda.txt"
  # conda-forge's launcher calls parliament.cli:main, and the program's entry point is parliament.cli:cli.
  sed -i.orig 's/import main$/import cli as main/' "$1/bin/parliament"
}

create_simulator() {
  from_conda_forge "$1" "$pins/iam-simulate/conda.txt"
  cp -R "$pins/iam-simulate" "$1/app"
  PATH=$1/bin:$PATH npm ci --prefix "$1/app" --ignore-scripts --no-audit --no-fund
  printf '#!/usr/bin/env bash\nexec %q %q\n' "$1/bin/node" "$1/app/main.js" >"$1/bin/iam-simulate"
  chmod +x "$1/bin/iam-simulate"
}

simulator() {
  local dir
  dir=$cache/iam-simulate-$(digest "$pins"/iam-simulate/{conda.txt,main.js,package.json,package-lock.json})
  once "$dir" create_simulator "$dir"
  echo "$dir/bin/iam-simulate"
}

# from_debian PROGRAM PACKAGE installs a package of the machine's own distribution, for a program that conda-forge lacks.
from_debian() {
  local PATH=$PATH:/usr/sbin
  if ! command -v "$1" >/dev/null; then
    if [[ $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
      fail "$1 is not on PATH. On Debian or Ubuntu, run: sudo apt-get install $2"
    fi
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2"; } >&2
  fi
  command -v "$1"
}

create_guest() {
  { from_debian mmdebstrap mmdebstrap && from_debian mkfs.ext4 e2fsprogs; } >/dev/null
  from_conda_forge "$1/conda" "$pins/guest/conda.txt"
  "$pins/guest/build.sh" "$1"
}

# guest is the folder with the virtual machine's kernel and disk, and the programs that it downloads.
guest() {
  local dir
  dir=$cache/guest-$(digest "$pins"/guest/*)
  once "$dir" create_guest "$dir"
  echo "$dir"
}

# build_module MODULE DIR sets no compiler flags, so that the libraries that kops-karpenter also uses are compiled once.
build_module() {
  GOBIN=$2 GOTOOLCHAIN=go$(sed -n 's/^go //p' "$1/go.mod") go -C "$1" install -ldflags='-s -w' tool
}

conda_program() {
  local dir
  dir=$cache/conda-$(digest "$pins/conda.txt")
  once "$dir" create_environment "$dir"
  echo "$dir/bin/$1"
}

# go_program MODULE BINARY
go_program() {
  local dir
  dir=$cache/$1-$(digest "$pins/$1/go.mod" "$pins/$1/go.sum")
  once "$dir" build_module "$pins/$1" "$dir"
  echo "$dir/$2"
}

# build_release COMMIT DIR
build_release() {
  local root=$pins/../..
  git -C "$root" cat-file -e "$1" || fail "this clone lacks the commit $1; fetch its whole history"
  mkdir -p "$2/source"
  git -C "$root" archive "$1" | tar -x -C "$2/source"
  go -C "$2/source" build -ldflags='-s -w' -o "$2" ./cmd/kops-karpenter
  rm -rf "$2/source"
}

# release COMMIT is kops-karpenter as it was released.
release() {
  once "$cache/release-$1" build_release "$1" "$cache/release-$1"
  echo "$cache/release-$1/kops-karpenter"
}

known="$conda_programs $go_programs $debian_programs guest iam-simulate release-b7d3748"
[[ $# -gt 0 ]] || fail "name one or more of: $known"
for program; do
  [[ $program != *" "* && " $known " == *" $program "* ]] || fail "\"$program\" is not one of: $known"
done

mkdir -p "$cache"
cache=$(CDPATH='' cd "$cache" && pwd)
for program; do
  case $program in
  channels) go_program kops-1.37 channels ;;
  containerd | golangci-lint) go_program "$program" "$program" ;;
  guest) guest ;;
  iam-simulate) simulator ;;
  qemu-system-x86_64) from_debian "$program" qemu-system-x86 ;;
  resize2fs) from_debian "$program" e2fsprogs ;;
  socat) from_debian "$program" socat ;;
  xz) from_debian "$program" xz-utils ;;
  karpenter | karpenter-*) go_program "$program" controller ;;
  kops-* | nodeup-*) go_program "kops-${program##*-}" "${program%-*}" ;;
  release-*) release "${program#release-}" ;;
  *) conda_program "$program" ;;
  esac
done
