//! `files` and `share`, and what each mode does with mounts and masks.

use serde_json::{Value, json};

use super::{column, find, plan};
use crate::support::TestHost;

const DIRECT: &str = r#"files "direct""#;

/// What the engine would mount on `under` or below it, as `TARGET <-> SOURCE`, with `<-` for
/// read-only. The source is `copy` for the copy's tree, and `made` for a mask or a session's file.
fn binds(host: &TestHost, args: &[&str], under: &str) -> Vec<String> {
    let output = host.ramekin(["config", "--compose"]).args(args).run();
    let yaml = output.success().raw_text();
    let file: Value = serde_yaml::from_str(&yaml).unwrap();
    let root = host.root().to_str().unwrap();
    let workspace = host.workspace().to_str().unwrap();
    let short = |path: &Value| {
        path.as_str()
            .unwrap()
            .replace(workspace, ".")
            .replace(root, "ROOT")
    };
    let line = |volume: &Value| {
        let source = short(&volume["source"]);
        let source = match source.split_once("/copy/tree") {
            Some((_, inside)) => format!("copy{inside}"),
            None if source.contains("/sessions/") => "made".into(),
            None => source,
        };
        let arrow = if volume["read_only"] == true {
            "<-"
        } else {
            "<->"
        };
        format!("{} {arrow} {source}", short(&volume["target"]))
    };
    let volumes = file["services"]["agent"]["volumes"].as_array().unwrap();
    let lines = volumes.iter().map(line);
    lines.filter(|line| line.starts_with(under)).collect()
}

fn masks(host: &TestHost) -> Vec<String> {
    column(&plan(host, &[])["mounts"], "target", |it| {
        it["kind"] == "mask"
    })
}

/// A host whose workspace is `code/app`, a linked worktree of `code/main`.
fn linked_worktree() -> TestHost {
    let host = TestHost::new().workspace_named("code/app");
    let script = "cd .. && mv app main && git -C main worktree add --quiet ../app";
    host.shell(script).run().success();
    host
}

#[test]
fn the_mode_is_one_value_and_shared_paths_accumulate() {
    let host = TestHost::new();
    assert_eq!(plan(&host, &[])["files"]["value"], "live");
    let host = host
        .user_config(
            r#"profile "pi" { extends "base"; without { share "./out/" }; files "direct" }
               profile "base" { agent "pi"; share "./dist/" "out" }"#,
        )
        .project_config("files \"isolated\"\nshare \"dist\" \"config/a.yml\"");
    let plan = plan(&host, &[]);
    let files = &plan["files"];
    assert_eq!(
        [
            &files["value"],
            &files["origin"]["layer"],
            &files["overrides"][0]["layer"]
        ],
        ["isolated", "project", "profile"]
    );
    assert_eq!(
        column(&plan["share"], "path", |_| true),
        ["dist", "config/a.yml"]
    );
    assert_eq!(
        find(&plan["share"], "path", "config/a.yml")["origin"]["line"],
        2
    );
    assert_eq!(
        column(&plan["grants"], "summary", |_| true),
        ["read and write ./config/a.yml, even if git ignores it"]
    );
    host.ramekin(["config"])
        .run()
        .stdout_has("files      isolated")
        .stdout_has("share      config/a.yml");
}

#[test]
fn a_mistake_in_files_or_share_says_what_to_write() {
    for (kdl, words) in [
        (r#"files "isolate""#, "did you mean `isolated`"),
        (r#"share "/etc/hosts""#, "`mounts` adds one from elsewhere"),
        (r#"share "../other""#, "leads out of the workspace"),
        (r#"share ".""#, "is the whole workspace"),
        (r#"share ".git/config""#, "is in git's own directory"),
        (
            r#"profile "a" { extends "pi"; without { files "live" } }"#,
            "can only be dropped whole",
        ),
    ] {
        let host = TestHost::new().user_config(kdl);
        host.ramekin(["config"]).run().code(78).stderr_has(words);
    }
}

#[test]
fn direct_and_isolate_conflict_wherever_they_stand() {
    let host = TestHost::new();
    for args in [
        &["--direct", "--isolate"][..],
        &["--direct", "run", "--isolate"],
        &["--isolate", "shell", "--direct"],
        &["--direct", "mission", "run", "build", "task", "--isolate"],
    ] {
        let output = host.ramekin(args.iter().copied()).run();
        output
            .code(2)
            .stderr_has("--direct")
            .stderr_has("--isolate");
    }
}

#[test]
fn a_project_may_narrow_the_mode_without_approval() {
    for (user, project) in [
        ("direct", "live"),
        ("direct", "direct"),
        ("live", "isolated"),
    ] {
        let host = TestHost::new()
            .user_config(format!(r#"files "{user}""#))
            .project_config(format!(r#"files "{project}""#));
        assert_eq!(plan(&host, &[])["grants"], json!([]), "{user} {project}");
    }
}

#[test]
fn a_copy_is_one_mount_with_no_masks_and_none_of_the_real_git_directory() {
    for mode in ["live", "isolated"] {
        let host = linked_worktree().user_config(format!(
            r#"files "{mode}"; mounts {{ "/dev/null" target="key" }}
               role "docs" {{ workspace "read-only" {{ writable "docs" }} }}"#
        ));
        host.write("key", "");
        host.write(".env", "");
        host.git(["config", "remote.a.url", "https://me:hunter2@git.test/a"]);
        assert_eq!(binds(&host, &[], "."), [". <-> copy"]);
        assert_eq!(binds(&host, &[], "ROOT"), [""; 0]);
        assert_eq!(
            binds(&host, &["-r", "docs"], "."),
            [". <- copy", "./docs <-> copy/docs"]
        );
        assert_eq!(masks(&host), ["[WORKSPACE]/.env", "[WORKSPACE]/key"]);
    }
}

#[test]
fn masks_are_mounts_inside_a_host_mount_in_the_workspace() {
    let host =
        TestHost::new().user_config(r#"mounts { "data"; "/dev/null" target="data/private" }"#);
    host.write("data/private", "");
    host.write("data/local", "");
    host.symlink("data/local", ".env");
    assert_eq!(
        binds(&host, &[], "./"),
        [
            "./data <- ./data",
            "./data/local <- made",
            "./data/private <- made"
        ]
    );
}

#[test]
fn a_mount_around_the_workspace_shows_the_copy_and_a_read_only_git_directory() {
    let host = linked_worktree().user_config(
        r#"mounts { ".." target="/m/code" writable=#true; ".." target="/m/view"; "." target="/m/w" writable=#true }"#,
    );
    host.write(".env", "");
    let expected = |arrow: &str| {
        [
            "/m/code <-> ROOT/code".into(),
            format!("/m/code/app {arrow} copy"),
            "/m/code/main <-> ROOT/code/main".into(),
            "/m/code/main/.git <- ROOT/code/main/.git".into(),
            "/m/view <- ROOT/code".into(),
            "/m/view/app <- copy".into(),
            format!("/m/w {arrow} copy"),
        ]
    };
    assert_eq!(binds(&host, &[], "/m/"), expected("<->"));
    assert_eq!(binds(&host, &["-r", "reviewer"], "/m/"), expected("<-"));
}

#[test]
fn a_writable_mount_of_what_steers_git_is_refused_unless_the_mode_is_direct() {
    for source in [
        ".git",
        ".git/refs",
        "tools",
        "tools/hooks/lib",
        "etc",
        "etc/gitconfig",
    ] {
        let mount = format!(r#"mounts {{ "{source}" target="/m" writable=#true }}"#);
        let host = TestHost::new().user_config(&mount);
        host.mkdir("tools/hooks/lib");
        host.write("etc/gitconfig", "");
        host.git(["config", "core.hooksPath", "tools/hooks"]);
        host.git(["config", "include.path", "../etc/gitconfig"]);
        let output = host.ramekin(["config"]).run();
        output.code(78).stderr_has("steers programs on the host");
        let host = host.user_config(format!("{mount}; {DIRECT}"));
        assert_eq!(binds(&host, &[], "/m"), [format!("/m <-> ./{source}")]);
    }
}

#[test]
fn a_writable_part_of_the_workspace_is_read_only_when_isolated_or_under_a_read_only_role() {
    for (mode, role, arrow) in [
        ("live", "implementer", "<->"),
        ("isolated", "implementer", "<-"),
        ("live", "reviewer", "<-"),
        ("direct", "reviewer", "<-"),
        ("live", "data", "<->"),
        ("isolated", "data", "<-"),
    ] {
        let host = TestHost::new().user_config(format!(
            r#"files "{mode}"; mounts {{ "data" target="/m" writable=#true }}
               role "data" {{ workspace "read-only" {{ writable "data" }} }}"#
        ));
        host.mkdir("data");
        let expected = [format!("/m {arrow} ./data")];
        assert_eq!(binds(&host, &["-r", role], "/m"), expected, "{mode} {role}");
    }
}

#[test]
fn direct_mounts_the_real_directory_and_its_git_directory() {
    let host = linked_worktree().user_config(format!(
        r#"{DIRECT}; mounts {{ ".." target="/m" writable=#true }}"#
    ));
    assert_eq!(binds(&host, &[], "."), [". <-> ."]);
    assert_eq!(
        binds(&host, &[], "ROOT"),
        ["ROOT/code/main/.git <-> ROOT/code/main/.git"]
    );
    assert_eq!(binds(&host, &[], "/m"), ["/m <-> ROOT/code"]);
    let read_only = binds(&host, &["-r", "reviewer"], "/m/");
    for bind in ["/m/app <- .", "/m/main/.git <- ROOT/code/main/.git"] {
        assert!(read_only.contains(&bind.into()), "{read_only:?}");
    }
}

#[test]
fn direct_masks_untracked_secrets_to_depth_four() {
    let host = TestHost::new().user_config(DIRECT);
    host.write("a/.env.example", "");
    host.commit_all();
    let nested = "git init -q lib && cd lib && touch .env.test && git add . && touch .env";
    host.shell(nested).run().success();
    for path in [
        ".ENV",
        "a/b/c/prod.env",
        "a/b/c/d/.env",
        "node_modules/x/.env",
        ".git/.env",
    ] {
        host.write(path, "");
    }
    assert_eq!(
        binds(&host, &[], "./"),
        [
            "./.ENV <- made",
            "./a/b/c/prod.env <- made",
            "./lib/.env <- made"
        ]
    );
}

#[test]
fn direct_replaces_a_git_config_only_if_it_holds_credentials() {
    let host = TestHost::new().user_config(DIRECT);
    host.git(["config", "credential.helper", "cache"]);
    assert_eq!(binds(&host, &[], "./"), [""; 0]);
    host.git(["config", "remote.a.url", "https://me:hunter2@git.test/a"]);
    assert_eq!(binds(&host, &[], "./"), ["./.git/config <- made"]);
}

#[test]
fn direct_refuses_to_mask_a_tracked_file_until_git_skips_it() {
    let mask = r#"mounts { "/dev/null" target="secrets"; "secrets/public" }"#;
    let host = TestHost::new().user_config(mask);
    host.write("secrets/key", "k");
    host.write("secrets/public", "p");
    host.commit_all();
    host.ramekin(["config"]).run().success();
    let host = host.user_config(format!("{mask}; {DIRECT}"));
    host.ramekin(["config"])
        .run()
        .code(78)
        .stderr_has("`git update-index --skip-worktree secrets/key`");
    host.git(["update-index", "--skip-worktree", "secrets/key"]);
    assert_eq!(masks(&host), ["[WORKSPACE]/secrets"]);
}

#[test]
fn a_secret_that_was_hidden_before_stays_hidden_until_git_has_its_contents() {
    let host = TestHost::new().project_config("cache { x }");
    let cache = find(&plan(&host, &[])["mounts"], "kind", "cache")["source"].clone();
    let stored = cache.as_str().unwrap().replace("[HOME]", "~");
    let (stored, _) = stored.split_once("/caches/").unwrap();
    let secret = host.write(".env", "A=1");
    host.write(format!("{stored}/masked.json"), json!([secret]).to_string());
    host.git(["add", "--intent-to-add", ".env"]);
    assert_eq!(masks(&host), ["[WORKSPACE]/.env"]);
    let host = host.user_config(DIRECT);
    host.ramekin(["config"])
        .run()
        .code(78)
        .stderr_has("--skip-worktree .env");
    host.git(["add", ".env"]);
    assert_eq!(masks(&host), [""; 0]);
}

#[test]
fn only_direct_warns_of_borrowed_objects() {
    let host = TestHost::new();
    let lender = host.mkdir("~/lender/objects");
    host.write(".git/objects/info/alternates", lender.to_str().unwrap());
    assert_eq!(plan(&host, &[])["warnings"], json!([]));
    host.user_config(DIRECT)
        .ramekin(["config"])
        .run()
        .stdout_has("git borrows objects from [HOME]/lender/objects");
}

#[test]
fn a_launch_in_a_copy_does_not_ask_git_about_secrets_that_no_mount_shows() {
    let host = TestHost::new();
    host.write(".env", "");
    host.write_script(
        "../bin/git",
        r#"echo "$1" >> ~/git-ran; PATH=${PATH#*:} exec git "$@""#,
    );
    host.ramekin(["trust"]).run().success();
    assert_eq!(host.read("~/git-ran"), "config\n");
}

#[test]
fn a_build_gets_no_untracked_secret_or_editors_file_at_any_depth() {
    let host = TestHost::new();
    host.write("a/.env.example", "");
    host.commit_all();
    host.write(".ramekin/Dockerfile", "FROM ramekin-agent\nCOPY a /a\n");
    for path in [
        "a/new",
        "a/b/c/d/e/prod.env",
        "a/.env.swp",
        "a/new~",
        "a/b/local",
        "a/root-key",
    ] {
        host.write(path, "");
    }
    host.symlink("b/local", "a/.envrc");
    host.symlink("a/root-key", ".env");
    assert_eq!(
        column(&plan(&host, &[])["grants"], "summary", |_| true),
        ["build .ramekin/Dockerfile, with an open network; it copies a/.env.example, a/new"]
    );
}
