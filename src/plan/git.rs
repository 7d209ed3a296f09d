//! git's settings inside the container.
//!
//! They arrive as the system config, which leaves the global one an ordinary, writable file.

use std::path::{Path, PathBuf};

use super::{
    Environment, MountKind, MountTable, SESSION_FILES,
    choice::Choice,
    configured::Configured,
    facts::{Facts, GitFacts},
};
use crate::{
    host::Host,
    workspace::git_config::{self, Entry, literal_pattern},
};

/// The names of the session's files.
const CONFIG: &str = "gitconfig";
const IGNORES: &str = "gitignore";

/// These beat git's config on the host, so they do inside.
const IDENTITY_VARIABLES: [&str; 5] = [
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "EMAIL",
];

/// What `git lfs install` writes. The host's own values may name a path that only the host has.
const LFS_FILTER: [(&str, &str); 4] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
];

pub(super) struct GitSetup {
    pub files: [(PathBuf, String); 2],
    pub warning: Option<String>,
}

pub(super) fn resolve(
    choice: &Choice,
    configured: &Configured,
    mounts: &MountTable,
    facts: &Facts,
) -> GitSetup {
    let settings = facts.git.settings;
    let mut inside = vec![
        Entry::new("include.path", "/etc/gitconfig"),
        // Engines in a virtual machine show mounts as someone else's.
        Entry::new("safe.directory", "*"),
        // The refs of a repository that is made inside are read as files, without git.
        Entry::new("init.defaultRefFormat", "files"),
    ];
    // The repository's settings are seen inside already, but for an identity that it includes.
    let carried = |entry: &&Entry| entry.is_portable() && (!entry.local || entry.is("user.*"));
    inside.extend(settings.iter().filter(carried).cloned());
    inside.push(Entry::new("core.excludesFile", session_file(IGNORES)));
    if settings.iter().any(|entry| entry.is("filter.lfs.*")) {
        inside.extend(LFS_FILTER.map(|(key, value)| Entry::new(key, value)));
    }
    if configured.ssh_agent.value {
        inside.extend(signing(&facts.git));
    }
    if !choice.file_mode.value.uses_copy() {
        // The repository's other worktrees are not mounted, so git would take them for gone.
        inside.push(Entry::new("gc.worktreePruneExpire", "never"));
    }
    let ignores = ignores(&facts.git.user_ignores, mounts, &facts.workspace.root);
    GitSetup {
        files: [
            (session_file(CONFIG).into(), git_config::render(&inside)),
            (session_file(IGNORES).into(), ignores),
        ],
        warning: borrowed_objects(&facts.git.direct.alternates, mounts),
    }
}

/// Leads git to its config, and forwards an identity that the host sets by variables.
pub(super) fn with_variables(mut env: Environment, host: &Host) -> Environment {
    env.set_default("GIT_CONFIG_SYSTEM", Some(&session_file(CONFIG)));
    for name in IDENTITY_VARIABLES {
        if host.var(name).is_some() {
            env.set_default(name, None);
        }
    }
    env
}

fn session_file(name: &str) -> String {
    format!("{SESSION_FILES}/{name}")
}

/// The user's own patterns, and whatever is mounted into the work tree: that is not the agent's work,
/// and `git add`, `clean` and `stash` would fail on it.
fn ignores(own: &str, mounts: &MountTable, root: &Path) -> String {
    let patterns = (mounts.mounts())
        .filter(|mount| mount.kind != MountKind::Workspace)
        .filter_map(|mount| mount.target.strip_prefix(root).ok())
        .map(|path| format!("/{}", literal_pattern(&path.to_string_lossy())));
    let lines: Vec<_> = [own.to_owned()].into_iter().chain(patterns).collect();
    lines.join("\n") + "\n"
}

/// Signing as on the host, if that is with an ssh key: the forwarded agent holds its private half.
fn signing(git: &GitFacts) -> Vec<Entry> {
    let last = |key| git_config::last(git.settings, key);
    if last("gpg.format").is_none_or(|it| it.value != "ssh") {
        return Vec::new();
    }
    let key = match (last("user.signingkey"), &git.signing_key) {
        (None, _) => Entry::new("gpg.ssh.defaultKeyCommand", "ssh-add -L"),
        (Some(_), Some(key)) => Entry::new("user.signingKey", format!("key::{key}")),
        (Some(_), None) => return Vec::new(),
    };
    let switches = (git.settings.iter()).filter(|entry| entry.is("commit.gpgsign tag.gpgsign"));
    let mut entries = vec![Entry::new("gpg.format", "ssh"), key];
    entries.extend(switches.cloned());
    entries
}

/// `git clone --reference` leaves objects in another repository. An agent can write the file that
/// names it, so mounting that is for the user to decide.
fn borrowed_objects(alternates: &[PathBuf], mounts: &MountTable) -> Option<String> {
    let unseen = (alternates.iter()).find(|objects| mounts.covering(objects).is_none())?;
    Some(format!(
        "git borrows objects from {}, which the agent cannot see; add that to `mounts` if git needs it",
        unseen.display()
    ))
}
