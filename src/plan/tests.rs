//! What `ramekin config` does not show: the scope, git's settings inside, and snapshots.

use std::path::PathBuf;

use super::{fixture::Machine, *};
use crate::workspace::Scope;

fn paths<const N: usize>(names: [&str; N]) -> Vec<PathBuf> {
    names.map(PathBuf::from).into()
}

fn git_config(plan: &Plan) -> &str {
    match &plan
        .mounts
        .exactly_at("/run/ramekin/gitconfig".as_ref())
        .unwrap()
        .kind
    {
        MountKind::File(text) => text,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_scope_has_what_config_and_the_agent_say_about_the_workspace() {
    let machine = Machine::new()
        .user_config(
            r#"profile "claude" { extends "claude"; role "docs" }; profile "claude"
               role "docs" { workspace "read-only" { writable "docs" } }
               mounts {
                   "/dev/null" target="key"; "/dev/null" target="absent"; "/dev/null" target="~/.ssh"
                   "data"; "~/notes" target="/notes"
               }
               cache { target; uv "~/.cache/uv" }
               share "./dist/""#,
        )
        .file("app/.env", "")
        .file("app/data/a", "")
        .file("app/config/key", "")
        .file("notes/a", "")
        .link("app/key", "config/key");
    let expected = Scope {
        masks: paths(["absent", "config/key", "key"]),
        mounted: paths(["data", "target"]),
        shared: paths(["dist"]),
        personal: paths(["CLAUDE.local.md", ".claude/settings.local.json"]),
        held: Vec::new(),
        writable: Some(paths(["docs"])),
    };
    let plan = machine.launch();
    assert_eq!(plan.scope, expected);
    assert_eq!(plan.mounts.of_kind(MountKind::Mask).count(), 0);
}

#[test]
fn the_file_behind_a_symlinked_secret_is_masked_since_its_name_is_not_secret() {
    let machine = Machine::new()
        .file("app/config/local", "")
        .link("app/.env", "config/local");
    assert_eq!(machine.launch().scope.masks, paths(["config/local"]));
}

#[test]
fn logins_and_gits_credentials_in_the_workspace_are_masked_in_every_mode() {
    let machine = Machine::with_git("[credential]\nhelper = store --file=HOME/app/creds\n")
        .user_config(r#"profile "claude""#)
        .file("app/creds", "")
        .file("app/claude/.credentials.json", "")
        .link(".claude", "app/claude");
    let scope = machine.launch().scope;
    assert_eq!(
        scope.masks,
        paths(["claude/.claude.json", "claude/.credentials.json", "creds"])
    );
    assert_eq!(scope.held, paths(["claude"]));

    let direct = machine.user_config(r#"profile "claude"; files "direct""#);
    let plan = direct.launch();
    let masks: Vec<_> = plan
        .mounts
        .of_kind(MountKind::Mask)
        .map(|it| it.target.clone())
        .collect();
    assert_eq!(
        masks,
        ["app/claude/.credentials.json", "app/creds"].map(|it| direct.path(it))
    );
}

#[test]
fn git_inside_gets_the_standard_lfs_filter_if_the_host_has_any() {
    let bare = Machine::with_git("").launch();
    assert!(git_config(&bare).contains("defaultRefFormat = \"files\""));
    assert!(!git_config(&bare).contains("lfs"));
    let plan = Machine::with_git("[filter \"lfs\"]\nclean = /opt/bin/git-lfs clean %f\n").launch();
    let filter = "[filter \"lfs\"]\n\tclean = \"git-lfs clean -- %f\"\n\tsmudge = \"git-lfs smudge -- %f\"\n\
                  \tprocess = \"git-lfs filter-process\"\n\trequired = \"true\"\n";
    assert!(git_config(&plan).contains(filter), "{}", git_config(&plan));
}

#[test]
fn only_in_the_real_directory_is_git_kept_from_pruning_worktrees() {
    for (mode, kept) in [("direct", true), ("live", false), ("isolated", false)] {
        let plan = Machine::new()
            .user_config(&format!(r#"files "{mode}""#))
            .launch();
        assert_eq!(
            git_config(&plan).contains("worktreePruneExpire"),
            kept,
            "{mode}"
        );
    }
}

#[test]
fn the_command_lines_mode_wins_and_makes_the_projects_no_grant() {
    let machine = Machine::new().project_config(r#"files "direct""#);
    assert_eq!(machine.launch().grants.len(), 1);
    let request = Request {
        files: Some(FileMode::Isolated),
        ..Request::default()
    };
    let draft = machine.draft(&request).unwrap();
    assert_eq!(
        (draft.file_mode.value, draft.grants),
        (FileMode::Isolated, Vec::new())
    );
}

#[test]
fn a_launch_without_a_workspace_is_direct_and_needs_no_approval() {
    let machine = Machine::new()
        .user_config(r#"files "isolated""#)
        .file("scratch/a", "");
    let request = Request {
        no_workspace: Some(machine.path("scratch")),
        ..Request::default()
    };
    let draft = machine.draft(&request).unwrap();
    assert_eq!(
        (draft.file_mode.value, draft.grants),
        (FileMode::Direct, Vec::new())
    );
}

#[test]
fn a_snapshot_keeps_its_build_even_if_it_lists_the_default_masks() {
    let machine = Machine::new()
        .file("app/.ramekin/Dockerfile", "FROM first")
        .file("app/.env", "");
    let resolver = machine.resolver();
    let grants = resolver.resolve(&Request::default()).unwrap().grants;
    let mut stored = serde_json::to_value(resolver.snapshot()).unwrap();
    machine.write("app/.ramekin/Dockerfile", "FROM second");
    for masked in [Vec::new(), vec![machine.path("app/.env")]] {
        stored["builds"][0]["masked"] = serde_json::json!(masked);
        let snapshot = serde_json::from_value(stored.clone()).unwrap();
        let later = Resolver::from_snapshot(&machine.host, &machine.store(), &snapshot).unwrap();
        assert_eq!(later.resolve(&Request::default()).unwrap().grants, grants);
    }
}

#[test]
fn a_projects_agent_inherits_personal_files_without_a_grant_of_their_own() {
    let machine = Machine::new()
        .user_config(r#"profile "claude""#)
        .project_config(r#"agent "mine" { extends "claude" }; profile "claude" { agent "mine" }"#);
    let plan = machine.launch();
    assert_eq!(plan.scope.personal.len(), 2);
    assert!(
        plan.grants
            .iter()
            .any(|it| it.summary.starts_with("define the agent mine"))
    );
    assert!(plan.grants.iter().all(|it| !it.summary.contains(".local.")));
}
