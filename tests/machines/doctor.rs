use serde_json::Value;

use crate::support::{Output, TestHost};

/// Each check as `name status`.
fn statuses(output: &Output) -> String {
    let report = output.json();
    let line = |check: &Value| format!("{} {}", check["name"], check["status"]).replace('"', "");
    let lines: Vec<_> = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect();
    lines.join(", ")
}

const ALL_WELL: &str = "config ok, engine ok, compose ok, image ok, session ok, sharing ok, ownership ok, copy ok, tunnel ok";

#[test]
fn broken_config_and_a_missing_engine_are_both_reported_with_fixes() {
    let host = TestHost::new().user_config("mounds {}");
    let host = host.env("DOCKER_HOST", "unix:///nowhere/docker.sock");
    host.write_script("../bin/docker", "exit 1");
    let output = host.ramekin(["doctor"]).run();
    output
        .code(1)
        .stdout_has("config.kdl:1")
        .stdout_has("fix: did you mean `mounts`?");
    output
        .stdout_has("Docker is not running at unix:///nowhere/docker.sock")
        .stdout_has("fix: start it");

    let output = host.ramekin(["doctor", "--json"]).run();
    assert_eq!(output.code(1).json()["error"]["kind"], "check-failed");
    assert!(statuses(&output).starts_with("config failed, engine failed, compose skipped"));
}

#[test]
#[ignore = "needs an engine"]
fn a_working_machine_passes_and_is_left_as_it_was() {
    let host = TestHost::new()
        .user_config(r#"mounts { "~/data"; "~/notes.txt"; "~/out" writable=#true }"#);
    host.write("~/data/table.csv", "a,b\n");
    host.write("~/notes.txt", "notes\n");
    host.mkdir("~/out");
    let output = host.ramekin(["doctor", "--json"]).run();
    assert_eq!(statuses(output.success()), ALL_WELL);
    let report = output.json();
    assert!(report["agent_version"].as_str().unwrap().contains('.'));
    report["image_created"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert_eq!(host.git(["status", "--porcelain", "--ignored"]), "");
    assert_eq!(fs_err::read_dir(host.path("~/out")).unwrap().count(), 0);
    host.wait_for_no_containers();
}

#[test]
#[ignore = "needs an engine"]
fn it_works_from_the_home_directory_and_leaves_an_unapproved_project_out() {
    let host = TestHost::new().stand_in().project_config("sudo #true");
    let output = host.ramekin(["doctor", "--json"]).dir(host.home()).run();
    assert_eq!(
        statuses(output.success()),
        ALL_WELL.replace("copy ok", "copy skipped")
    );
    let output = host.ramekin(["doctor"]).run();
    output
        .success()
        .stdout_has("not approved")
        .stdout_has("ramekin trust");
}

#[test]
#[ignore = "needs an engine"]
fn a_compose_that_is_too_old_fails_alone() {
    let host = TestHost::new().stand_in();
    host.symlink(
        host.write_script("~/compose", "echo 1.29.2"),
        "~/.docker/cli-plugins/docker-compose",
    );
    let output = host.ramekin(["doctor", "--json"]).run();
    assert!(
        statuses(output.code(1)).starts_with("config ok, engine ok, compose failed, image skipped")
    );
    output.stdout_has("2.26 or later");
}

#[test]
#[ignore = "needs an engine"]
fn a_directory_that_the_engine_sees_as_empty_is_found() {
    let host = TestHost::new()
        .stand_in()
        .user_config(r#"mounts { "~/data" target="/data" }"#);
    host.write("~/data/table.csv", "a,b\n");
    host.mkdir("~/empty");
    // As a VM does that has a directory of its own under the same name.
    let plugin = "~/.docker/cli-plugins/docker-compose";
    let real = fs_err::canonicalize(host.path(plugin)).unwrap();
    let script = format!(
        "[ -f compose.yaml ] && sed -i 's|/home/data|/home/empty|' compose.yaml\nexec {} \"$@\"",
        real.display()
    );
    host.symlink(host.write_script("~/compose", &script), plugin);
    let output = host.ramekin(["doctor"]).run();
    output
        .code(1)
        .stdout_has("the container does not see the files in ~/data")
        .stdout_has("colima start --mount");
}
