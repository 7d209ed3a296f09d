# shellcheck shell=bash disable=SC2154 # `run` and its other parts set the variables.
# Rootless Docker and Podman, for the user that runs ramekin in tests. Docker is a third daemon.
# Podman gets a store of one image, which each test reads through a store of its own.

rootless_tools=(catatonit=catatonit dockerd=docker.io rootlesskit=rootlesskit)
rootless_image=ramekin-test-git

# as_test_user NAME: sets `as_user` to a command prefix with a home of that name.
as_test_user() {
    local home=$STATE/$1
    mkdir -p "$home"
    as_user=(env --ignore-environment --chdir / PATH="$PATH:/usr/sbin" HOME="$home" XDG_RUNTIME_DIR="$home")
    if [[ $EUID == 0 ]]; then
        chown "$test_uid:$test_uid" "$home"
        as_user=(setpriv --reuid "$test_uid" --regid "$test_uid" --clear-groups "${as_user[@]}")
    fi
}

# Puts `daemon` in a user namespace. It keeps the tests' network, and changes none of it.
make_rootless() {
    as_test_user rootless
    daemon=(
        "${enter[@]}" "${as_user[@]}" rootlesskit --copy-up=/run --propagation=rslave
        sh -c 'rm -f /run/docker /run/containerd && exec "$@"' - "${daemon[@]}"
    )
}

load_rootless_image() {
    docker save "$rootless_image" | docker --host "$(daemon_address rootless)" load --quiet
    as_test_user podman
    install -m 644 "$HERE/containers.conf" "$STATE/containers.conf"
    local podman=(
        "${as_user[@]}" CONTAINERS_CONF="$STATE/containers.conf"
        podman --root "$STATE/podman/images" --storage-driver overlay
    )
    docker save "$rootless_image" | "${podman[@]}" load --quiet
    # This ends the process that holds Podman's namespace open.
    "${podman[@]}" system migrate
}

prepare_rootless_engines() {
    once rootless-tools "${rootless_tools[*]}" apt_install "${rootless_tools[@]}"
    start_daemon rootless
    once rootless-image "$(digest "$HERE/git.Dockerfile")" load_rootless_image
    RAMEKIN_TEST_ROOTLESS_DOCKER=$(daemon_address rootless)
    export RAMEKIN_TEST_ROOTLESS_DOCKER RAMEKIN_TEST_PODMAN_IMAGES=$STATE/podman/images
}
