//! An engine that is missing or unusable gets one message, with the fix.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::support::{Command, Output, TestHost};

#[track_caller]
fn unavailable(command: Command) -> Output {
    let output = command.run();
    output.code(69).stdout_is("").stderr_has("help:");
    assert_eq!(output.stderr.matches("help:").count(), 1, "{output}");
    output
}

/// A host whose `PATH` has git and, if asked, a Docker client that is never run.
fn bare_host(with_docker: bool) -> TestHost {
    let host = TestHost::new().stand_in();
    host.shell(r#"ln -s "$(command -v git)" ../bin/git"#)
        .run()
        .success();
    if with_docker {
        host.write_script("../bin/docker", "exit 1");
        host.write_script("~/.docker/extra/docker-compose", "echo 2.26.0");
    }
    let path = format!(
        "{}:{}",
        host.path("../bin").display(),
        host.path("~/.docker/extra").display()
    );
    host.env("PATH", path)
}

fn socket(host: &TestHost) -> (UnixListener, String) {
    let path = host.root().join("docker.sock");
    let listener = UnixListener::bind(&path).unwrap();
    host.own(&path);
    (listener, format!("unix://{}", path.display()))
}

/// Makes the host reach the test engine as it would a remote one, through `ssh`.
fn over_ssh(host: TestHost) -> TestHost {
    let engine = std::env::var("DOCKER_HOST").unwrap();
    host.write_script(
        "../bin/ssh",
        &format!("DOCKER_HOST={engine} exec docker system dial-stdio"),
    );
    host.env("DOCKER_HOST", "ssh://builder.test")
}

#[test]
fn without_docker_the_message_says_to_install_it() {
    let host = bare_host(false);
    unavailable(host.session("true").without_env("DOCKER_HOST"))
        .stderr_has("Docker is not installed")
        .stderr_has("install Docker");
}

#[test]
fn a_stopped_daemon_is_named_and_its_failure_has_a_json_form() {
    let host = bare_host(true);
    let (_, address) = socket(&host);
    let host = host.env("DOCKER_HOST", address);
    unavailable(host.session("true"))
        .stderr_has("Docker is not running")
        .stderr_has("start it");
    let error = &host.ramekin(["--json"]).run().code(69).json()["error"];
    assert_eq!(error["kind"], "engine-unavailable");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .contains("[ROOT]/docker.sock")
    );
}

#[test]
fn a_socket_that_is_closed_to_the_user_points_to_the_docker_group() {
    let host = bare_host(true);
    let (_listener, address) = socket(&host);
    fs_err::set_permissions(
        host.path("../docker.sock"),
        PermissionsExt::from_mode(0o000),
    )
    .unwrap();
    unavailable(host.session("true").env("DOCKER_HOST", address))
        .stderr_has("no permission")
        .stderr_has("`docker` group");
}

#[test]
#[ignore = "needs an engine"]
fn a_missing_compose_names_the_version_to_install() {
    let host = bare_host(true);
    fs_err::remove_dir_all(host.path("~/.docker")).unwrap();
    // A Compose installed for the whole machine is hidden too.
    let hide = "for d in /usr/lib*/docker /usr/local/lib*/docker; do [ ! -d $d ] || mount -t tmpfs none $d; done";
    unavailable(with_private_mounts(
        &host,
        &format!("{hide}; PATH={:?}; exec ramekin", host.path("../bin")),
    ))
    .stderr_has("Compose is not installed")
    .stderr_has("2.26 or later");
}

#[test]
#[ignore = "needs an engine"]
fn a_compose_that_is_too_old_is_refused() {
    let host = TestHost::new().stand_in();
    let old = host.write_script("~/old-compose", "echo 2.20.3");
    host.symlink(old, "~/.docker/cli-plugins/docker-compose");
    unavailable(host.session("true"))
        .stderr_has("2.20.3")
        .stderr_has("2.26 or later");
}

#[test]
#[ignore = "needs an engine"]
fn a_daemon_that_cannot_see_the_workspace_is_explained_and_a_copy_needs_no_view() {
    let host = over_ssh(TestHost::new().stand_in());
    host.mkdir("../local");
    let script = "mount -t tmpfs none ../local && mkdir ../local/app && cd ../local/app && ramekin -- -c 'touch made' && test -e made && exec ramekin --direct -- -c true";
    unavailable(with_private_mounts(&host, script))
        .stderr_has("cannot see")
        .stderr_has("[ROOT]/local/app");
    assert!(
        !host.exists("../local/app"),
        "the daemon made the directory"
    );
    host.wait_for_no_containers();
}

#[test]
#[ignore = "needs an engine"]
fn a_remote_daemon_that_shares_the_files_works() {
    let host = over_ssh(TestHost::new().stand_in());
    host.session("tr a-z A-Z; exit 3")
        .stdin("far")
        .run()
        .code(3)
        .stdout_is("FAR");
}

#[test]
#[ignore = "needs an engine"]
fn the_users_docker_context_is_followed() {
    let host = TestHost::new().stand_in();
    let create = "docker context create mine --docker host=$DOCKER_HOST && unset DOCKER_HOST && docker context use mine";
    host.shell(create).run().success();
    host.session("true")
        .without_env("DOCKER_HOST")
        .run()
        .success();
}

/// Runs `script` where its mounts are unseen by the daemon, as another machine's disks would be.
pub fn with_private_mounts(host: &TestHost, script: &str) -> Command {
    let path = format!(
        "{}:{}",
        host.path("../bin").display(),
        std::env::var("PATH").unwrap()
    );
    host.command("unshare")
        .env("PATH", path)
        .args(["--map-current-user", "--keep-caps", "--mount", "sh", "-c"])
        .arg(script)
}
