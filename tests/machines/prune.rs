//! Each test has a Podman store of its own, so nothing that other tests use can be removed.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::engines::{Podman, stand_in};
use crate::support::{Command, TestHost, wait_until};

/// What was removed, as `kind name`, less the probes.
#[track_caller]
fn removed(prune: Command) -> Vec<String> {
    let report = prune.arg("--json").run().success().json();
    let items = report["removed"].as_array().unwrap().iter();
    let items = items.filter(|item| item["kind"] != "probes");
    items
        .map(|item| format!("{} {}", item["kind"], item["name"]).replace('"', ""))
        .collect()
}

/// Builds an image that differs from the others by a directory in its home, for its name.
fn build(host: &TestHost, command: Command, directory: &str) -> String {
    host.write(
        "~/.config/ramekin/config.kdl",
        format!("cache {{ data \"~/{directory}/data\" }}"),
    );
    command.run().success().stdout.trim().into()
}

/// The files in the store, but for those that prune is there to remove.
fn precious(host: &TestHost) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(host.store())
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let is_passing = |path: &PathBuf| {
        path.iter().any(|part| {
            ["probes", "caches", "sessions"]
                .map(Some)
                .contains(&part.to_str())
        })
    };
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| !is_passing(path))
        .collect()
}

fn wait_until_idle(host: &Podman) {
    wait_until("the sessions have ended", || host.processes().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn only_this_users_superseded_or_stale_images_are_removed() {
    let host = Podman::on(stand_in());
    let theirs = host
        .ramekin(["build"])
        .env("XDG_DATA_HOME", host.path("~/other"));
    let other = build(&host, theirs, "one");
    let superseded = build(&host, host.ramekin(["build"]), "two");
    let current = build(&host, host.ramekin(["build"]), "three");
    let all = host.images();
    assert_eq!(all.len(), 3);

    assert_eq!(
        removed(host.ramekin(["prune", "--dry-run"])),
        [format!("image {superseded}")]
    );
    assert_eq!(host.images(), all);
    host.ramekin(["prune"])
        .run()
        .success()
        .stdout_has(&superseded)
        .stdout_has("freed about");
    assert_eq!(
        host.images(),
        all.into_iter()
            .filter(|name| *name != superseded)
            .collect::<Vec<_>>()
    );
    host.ramekin(["prune"])
        .run()
        .success()
        .stdout_is("nothing to remove\n");
    host.session("true").run().success().stderr_is("");
    wait_until_idle(&host);

    for record in fs_err::read_dir(host.store().join("probes/uses"))
        .unwrap()
        .flatten()
    {
        let long_ago = SystemTime::now() - Duration::from_hours(31 * 24);
        fs_err::File::open(record.path())
            .unwrap()
            .file()
            .set_modified(long_ago)
            .unwrap();
    }
    assert_eq!(
        removed(host.ramekin(["prune"])),
        [format!("image {current}")]
    );
    assert_eq!(host.images(), [other]);
}

#[test]
#[ignore = "needs an engine"]
fn what_a_session_uses_stays_and_what_a_dead_one_left_goes() {
    let host = Podman::on(stand_in().user_config("cache { target }"));
    let everything = || host.ramekin(["prune", "--images", "--caches"]);
    let started = host
        .ramekin(["-d"])
        .script("touch target/built; sleep 600")
        .run();
    let id = started.success().stdout.trim();
    let image = host.images().remove(0);
    assert!(removed(everything()).is_empty());
    host.ramekin(["shell", id, "--", "ls", "target"])
        .run()
        .success()
        .stdout_is("built\n");

    host.kill_processes();
    wait_until_idle(&host);
    let expected = [
        format!("session {id}"),
        format!("image {image}"),
        "cache [WORKSPACE]".into(),
    ];
    assert_eq!(removed(everything().arg("--dry-run")), expected);
    assert_eq!(removed(everything()), expected);
    assert_eq!(host.podman(["ps", "--all", "--quiet"]), "");
    host.session("ls target").run().success().stdout_is("");
}

#[test]
#[ignore = "needs an engine"]
fn a_launch_that_has_no_container_yet_keeps_its_image() {
    let host = Podman::on(stand_in());
    let plugin = "~/.docker/cli-plugins/docker-compose";
    let real = fs_err::canonicalize(host.path(plugin)).unwrap();
    let (reached, go) = (host.path("~/reached"), host.path("~/go"));
    let script = format!(
        "if [ -f compose.yaml ]; then : >{}; until [ -e {} ]; do /bin/sleep 0.1; done; fi\nexec {} \"$@\"",
        reached.display(),
        go.display(),
        real.display()
    );
    host.symlink(host.write_script("~/compose", &script), plugin);
    let launch = host.session("echo ran").spawn();
    wait_until("the launch reaches Compose", || reached.exists());
    assert!(removed(host.ramekin(["prune", "--images"])).is_empty());
    host.write(go, "");
    launch.wait().success().stdout_is("ran\n");
}

#[test]
#[ignore = "needs an engine"]
fn a_workspace_that_is_gone_loses_its_caches_and_nothing_else() {
    let host = Podman::on(
        stand_in()
            .user_config("cache { target }")
            .project_config("ports 39871"),
    );
    host.ramekin(["trust", "--yes"]).run().success();
    let script = "mkdir target/deep; echo big >target/deep/file; chmod a-w target/deep";
    host.session(script).run().success();
    host.ramekin(["--isolate"])
        .script("echo work >unapplied")
        .run()
        .success();
    wait_until_idle(&host);
    host.write(host.store().join("logins/pi/auth.json"), "{}");
    assert!(removed(host.ramekin(["prune"])).is_empty());

    let before = precious(&host);
    assert!(before.iter().any(|path| path.ends_with("unapplied")));
    let moved = host.root().join("moved");
    fs_err::rename(host.workspace(), &moved).unwrap();
    let gone = removed(host.ramekin(["prune"]).dir(&moved));
    assert!(gone.contains(&"cache [WORKSPACE]".into()), "{gone:?}");
    assert_eq!(precious(&host), before);
    fs_err::rename(moved, host.workspace()).unwrap();
}
