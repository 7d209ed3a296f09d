use super::{column, find, plan};
use crate::support::TestHost;

fn targets(host: &TestHost, args: &[&str], kind: &str) -> Vec<String> {
    let mut targets = column(&plan(host, args)["mounts"], "target", |it| {
        it["kind"] == kind
    });
    targets.sort();
    targets
}

fn masks(host: &TestHost) -> Vec<String> {
    targets(host, &[], "mask")
}

#[test]
fn a_missing_source_matters_only_if_its_mount_survives() {
    let host = TestHost::new().user_config(r#"mounts { "~/gone" target="/data" }"#);
    host.ramekin(["config"])
        .run()
        .code(78)
        .stderr_has("[HOME]/gone does not exist");
    let host = host.project_config(r#"mounts { "data" target="/data" }"#);
    host.mkdir("data");
    assert_eq!(
        find(&plan(&host, &[])["mounts"], "target", "/data")["source"],
        "[WORKSPACE]/data"
    );
}

#[test]
fn a_mask_holds_on_every_mount_that_shows_its_file() {
    let host = TestHost::new().user_config(
        r#"files "direct"
        mounts {
            "." target="/again"; "~/data" target="/a"; "~/data" target="/b"
            "/dev/null" target="/a/private"; "/dev/null" target="key"
        }"#,
    );
    host.mkdir("~/data/private");
    host.write("config/key", "k");
    host.symlink("config/key", "key");
    host.write(".env", "A=1");
    let expected = [
        "/a/private",
        "/again/.env",
        "/again/config/key",
        "/b/private",
        "[WORKSPACE]/.env",
        "[WORKSPACE]/config/key",
    ];
    assert_eq!(masks(&host), expected);
}

#[test]
fn a_mask_hides_a_lower_mount_inside_it_and_yields_to_a_higher_one() {
    let host = TestHost::new().user_config(
        r#"profile "pi" { extends "pi"; mounts { "~/keys/a" target="/a" } }
           mounts { "/dev/null" target="~/keys"; "~/keys/b" target="/b" }"#,
    );
    host.write("~/keys/a", "");
    host.write("~/keys/b", "");
    assert_eq!(masks(&host), ["/a"]);
}

#[test]
fn a_mask_of_nothing_holds_only_in_a_copy() {
    let mounts = r#"mounts { "/dev/null" target="secrets"; "/dev/null" target="~/.ssh/id" }"#;
    let note = "secrets does not exist, so its mask hides nothing";
    let host = TestHost::new().user_config(mounts);
    assert_eq!(masks(&host), ["[WORKSPACE]/secrets"]);
    host.ramekin(["config"])
        .run()
        .stdout_has("hidden     ./secrets")
        .lacks(note);
    let host = host.user_config(format!(r#"{mounts}; files "direct""#));
    assert_eq!(masks(&host), [""; 0]);
    host.ramekin(["config"]).run().stdout_has(note);
}

#[test]
fn a_mask_hides_the_users_own_agent_config_too() {
    let host =
        TestHost::new().user_config(r#"mounts { "/dev/null" target="~/.claude/skills/private" }"#);
    host.write("~/.claude/skills/private/SKILL.md", "");
    let masks = targets(&host, &["-p", "claude"], "mask");
    assert!(
        masks.contains(&"/root/.claude/skills/private".into()),
        "{masks:?}"
    );
}

#[test]
fn a_project_lifts_a_mask_by_mounting_the_file() {
    let host = TestHost::new()
        .user_config(r#"mounts { "/dev/null" target=".envrc" }"#)
        .project_config(r#"mounts { ".envrc" }"#);
    host.write(".envrc", "use flake");
    assert_eq!(masks(&host), [""; 0]);
}

#[test]
fn ramekins_state_is_hidden_from_a_mount_that_contains_it() {
    let host = TestHost::new().user_config(r#"mounts { "~" target="/host" }"#);
    assert_eq!(masks(&host), ["/host/.local/share/ramekin"]);
}

#[test]
fn mounts_that_would_break_the_sandbox_are_refused() {
    for (mount, words) in [
        (
            r#""~/.local/share/ramekin/logins""#,
            "is ramekin's own state",
        ),
        (
            r#""~/.config" writable=#true"#,
            "change ramekin's own config",
        ),
        (
            r#""~/dotfiles" writable=#true"#,
            "change ramekin's own config",
        ),
        (
            r#"".ramekin" writable=#true"#,
            "change ramekin's own config",
        ),
        (
            r#"".git/hooks" target="/hooks" writable=#true"#,
            "steers programs on the host",
        ),
        (r#""~""#, "it is the container's home"),
        (r#""~/dotfiles" target="sub/..""#, "it is the workspace"),
        (
            r#""~/dotfiles" target="/tmp/../run/ramekin/x""#,
            "the container needs it",
        ),
        (
            r#""~/dotfiles" target="/var/lib/ramekin/requests""#,
            "the container needs it",
        ),
        (
            r#""~/dotfiles" target="file""#,
            "is a file, so a directory cannot be mounted on it",
        ),
        (
            r#""/dev/null" target=".""#,
            "would hide the whole workspace",
        ),
    ] {
        let host = TestHost::new().user_config(format!("mounts {{ {mount} }}"));
        host.symlink(
            host.write("~/dotfiles/more.kdl", ""),
            "~/.config/ramekin/more.kdl",
        );
        for directory in ["~/.local/share/ramekin/logins", ".ramekin", ".git/hooks"] {
            host.mkdir(directory);
        }
        host.write("file", "");
        host.ramekin(["config"]).run().code(78).stderr_has(words);
    }
}

#[test]
fn a_target_behind_a_symlink_is_where_the_link_leads() {
    let host = TestHost::new().project_config("cache { target; \"out/x\" }");
    host.symlink("build/debug", "target");
    host.symlink("/mnt/big", "out");
    assert_eq!(
        targets(&host, &[], "cache"),
        ["/mnt/big/x", "[WORKSPACE]/build/debug"]
    );
    for (destination, words) in [
        ("/run/ramekin", "the container needs it"),
        ("target", "a loop of symlinks"),
    ] {
        host.symlink(destination, "target");
        host.ramekin(["config"]).run().code(78).stderr_has(words);
    }
}

#[test]
fn a_caches_name_cannot_lead_out_of_the_store() {
    let host = TestHost::new().project_config(r#"cache { "../../../../.ssh" "/x" }"#);
    let plan = plan(&host, &[]);
    let source = find(&plan["mounts"], "target", "/x")["source"]
        .as_str()
        .unwrap();
    assert!(
        source.contains("/caches/ssh-") && !source.contains(".."),
        "{source}"
    );
}

#[test]
fn too_many_mounts_are_refused() {
    let names: Vec<_> = (0..5000).map(|number| format!("c{number}")).collect();
    let host = TestHost::new().project_config(format!("cache {{ {} }}", names.join(";")));
    host.ramekin(["config"])
        .run()
        .code(78)
        .stderr_has("at most 512 mounts, masks and caches");
}
