# shellcheck shell=bash
# Finds out what is missing of tools/packages.txt, and installs it on Debian. Sourced by ./dev.

is_present() {
    case $1 in
    pc:*) pkg-config --exists "${1#pc:}" 2>/dev/null ;;
    py:*) "$PYTHON" -c "import importlib.util as u; exit(not u.find_spec('${1#py:}'))" 2>/dev/null ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

is_debian() {
    grep -qsx 'ID=debian' /etc/os-release
}

install_debian_packages() {
    local sudo=()
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install $*"
        sudo=(sudo)
    fi
    say "installing $*"
    "${sudo[@]}" apt-get update -qq || say "apt-get update failed; trying with the lists that are here"
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >/dev/null || die "could not install $*"
}

# have GROUP
have() {
    local probe
    while read -r _ probe _; do
        is_present "$probe" || return 1
    done < <(grep "^$1 " tools/packages.txt)
}

# need GROUP...
# Two commands at once take turns, as apt serves only one.
need() {
    flock 9
    local group probe debian fedora arch on_debian=() on_fedora=() on_arch=()
    while read -r group probe debian fedora arch; do
        if [[ " $* " == *" $group "* ]] && ! is_present "$probe"; then
            on_debian+=("$debian") on_fedora+=("$fedora") on_arch+=("$arch")
        fi
    done < <(grep '^[a-z]' tools/packages.txt)
    ((${#on_debian[@]})) || return 0
    if is_debian; then
        install_debian_packages "${on_debian[@]}"
        return
    fi
    die "some packages are missing. Install them, then run this again:
  Debian, Ubuntu: apt-get install ${on_debian[*]}
  Fedora:         dnf install ${on_fedora[*]}
  Arch:           pacman -S ${on_arch[*]}"
} 9<tools/packages.sh

# Debian 12 has no ruff.
need_ruff() {
    PATH=$PATH:$PWD/.cache/ruff/bin
    is_present ruff && return
    is_present micromamba ||
        die "ruff is missing. Put it on PATH: 'pipx install ruff', or your distribution's package 'ruff'"
    say "installing ruff from conda-forge into .cache/ruff"
    micromamba create -q -y -p "$PWD/.cache/ruff" -c conda-forge --no-deps ruff >/dev/null
}
