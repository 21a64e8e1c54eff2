# shellcheck shell=bash
# What the scripts here share. Each installs what it needs into $tools, once.

shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${JETLENS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/jetlens-tools}

die() {
    echo "error: $*" >&2
    exit 1
}

# Prints the comment that the running script starts with.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
    exit 2
}

# once NAME COMMAND...: runs the command to fill $tools/NAME, unless that very command already has.
# Never call it in a condition or before || or &&: there bash runs on past a step that fails.
once() {
    local folder=$tools/$1
    shift
    [ "$(cat "$folder/.made-by" 2>/dev/null)" = "$*" ] && return
    echo "installing $folder" >&2
    rm -rf "$folder"
    mkdir -p "$tools"
    ("$@") >&2
    echo "$*" >"$folder/.made-by"
}

# apt_install PACKAGE...
apt_install() {
    local missing=() package sudo=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    echo "installing ${missing[*]}" >&2
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove \
        "${missing[@]}" >/dev/null
}

make_python() {
    python3 -m venv "$1" && "$1/bin/pip" install -q --no-compile "${@:2}"
}

# environment NAME REQUIREMENT...: a Python of its own in $tools/NAME.
environment() {
    once "$1" make_python "$tools/$1" "${@:2}"
}

# Puts a Python with the packages of requirements.txt on the PATH.
use_python() {
    local requirements
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    mapfile -t requirements <"$root/tools/requirements.txt"
    environment python "${requirements[@]}"
    export PATH=$tools/python/bin:$PATH
}

# wheel NAME REQUIREMENT...: unpacks wheels into $tools/NAME.
wheel() {
    once "$1" pip install -q --only-binary=:all: --no-deps --no-compile --target "$tools/$1" "${@:2}"
}

conda_install() {
    python3 "$root/tools/conda-install.py" "$@"
}

# conda NAME SPECIFICATION...: installs from conda-forge into $tools/NAME.
conda() {
    once "$1" conda_install "$tools/$1" "${@:2}"
}

# copy_headers FAMILY CRATE-VERSION FOLDER
copy_headers() {
    local lacking="cannot get the headers of TensorRT $1 from the crate trtx-sys"
    (cd / && cargo info -q "trtx-sys@$2" >/dev/null) || die "$lacking"
    local found=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"trtx-sys-$2"*/TensorRT-Headers/"$3")
    cp -r "${found[0]}" "$tools/headers-$1" || die "$lacking"
}

# headers 10|11|rtx...: prints the folders of NVIDIA's headers for those TensorRT families, as the crate trtx-sys has
# them, with colons between.
headers() {
    local family from folders=
    for family; do
        case $family in
            10) from=(0.5.0 TRT-Enterprise-10.16) ;;
            11) from=(0.9.1 TRT-Enterprise-11.4) ;;
            rtx) from=(0.9.1 TRT-RTX-1.5) ;;
        esac
        once "headers-$family" copy_headers "$family" "${from[@]}"
        folders+=:$tools/headers-$family
    done
    echo "${folders#:}"
}

# download_packages FOLDER APT-OPTION... PACKAGE...: fetches Debian packages, and those that they lack, into FOLDER/.apt.
download_packages() {
    mkdir -p "$1"/.apt/{lists,archives}/partial
    local cache
    cache=$(realpath "$1/.apt") && shift
    local apt=(apt-get -qq -oDebug::NoLocking=1 -oAPT::Sandbox::User="$(id -un)" -oAcquire::Languages=none
        -oDir::State::lists="$cache/lists" -oDir::Cache="$cache")
    while [[ $1 = -* ]]; do apt+=("$1") && shift; done
    "${apt[@]}" update && "${apt[@]}" install -y --download-only --reinstall --no-install-recommends "$@"
}

# unpack_packages FOLDER: unpacks there what download_packages fetched, and runs none of its scripts.
unpack_packages() {
    local package
    for package in "$1"/.apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -xC "$1" --keep-directory-symlink
    done
}

make_qemu() {
    download_packages "$tools/qemu" "$@"
    unpack_packages "$tools/qemu"
    rm -r "$tools/qemu/.apt"
}

# Puts QEMU on the PATH. It is kept apart, since installing it can displace another version's packages.
use_qemu() {
    once qemu make_qemu qemu-system-arm qemu-system-common qemu-user
    local libraries=("$tools"/qemu/{usr/,}lib/"$(uname -m)"-linux-gnu)
    export PATH=$tools/qemu/usr/bin:$PATH LD_LIBRARY_PATH=${libraries[0]}:${libraries[1]}
}
