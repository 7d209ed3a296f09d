# shellcheck shell=bash
# What the tests need on the host. Mirrors are whatever apt and micromamba are set up to use.

# tests/support runs ramekin as this uid when the tests run as root.
test_user=ramekin-test
test_uid=4242

# Each is PROGRAM=PACKAGE.
host_tools=(
    aws=awscli fish=fish fusermount3=fuse3 git=git git-lfs=git-lfs newuidmap=uidmap podman=podman
    runc=runc ssh=openssh-client sshd=openssh-server tmux=tmux zsh=zsh
)
engine_tools=(debootstrap=debootstrap dockerd=docker.io ip=iproute2 iptables=iptables tini-static=tini)
plugins=(docker-compose=5.5.1 docker-buildx)
devcontainer=@devcontainers/cli@0.91

# apt_install PROGRAM=PACKAGE...: installs the packages whose program is missing.
apt_install() {
    local tool missing=()
    for tool; do
        PATH=$PATH:/usr/sbin command -v "${tool%=*}" >/dev/null || missing+=("${tool#*=}")
    done
    ((${#missing[@]})) || return 0
    if [[ $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
        fail "install these first (Debian's names): ${missing[*]}"
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install PREFIX ARGUMENT...
conda_install() {
    command -v micromamba >/dev/null || fail "a private engine needs micromamba on PATH: install it, or start Docker"
    rm -rf "$1"
    micromamba create --quiet --yes --always-copy --channel conda-forge --prefix "$@"
}

install_host_tools() {
    # What root keeps in its home is closed to the test user.
    [[ $EUID != 0 ]] || local PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    apt_install "${host_tools[@]}"
    # ssh wants a passwd entry, and rootless Podman the subordinate ids that useradd allots.
    if [[ $EUID == 0 ]] && ! getent passwd "$test_uid" >/dev/null; then
        useradd --uid "$test_uid" --user-group --no-create-home "$test_user"
    fi
}

install_engine() {
    apt_install "${engine_tools[@]}"
    conda_install "$STATE/plugins" "${plugins[@]}"
    mkdir -p "$STATE/client/cli-plugins"
    ln -sf "$STATE"/plugins/bin/docker-{compose,buildx} "$STATE/client/cli-plugins/"
}

# The benchmark races ramekin against it.
install_devcontainer() {
    apt_install npm=npm
    npm install --prefix "$STATE/devcontainer" --no-audit --no-fund --loglevel error "$devcontainer"
}
