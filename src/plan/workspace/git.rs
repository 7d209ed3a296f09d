//! git's settings inside the container.
//!
//! They arrive as the system config, which leaves the global one an ordinary, writable file.

use std::path::{Path, PathBuf};

use crate::{
    config::Setting,
    host::Host,
    plan::{HOME, MountKind, Plan, SESSION_FILES, Variable},
    workspace::{
        git_config::{self, Entry, literal_pattern},
        paths,
    },
};

/// Ahead of git on the PATH, and not where anyone installs it.
const WRAPPER: &str = "/usr/local/sbin/git";

/// These beat git's config on the host, so they do inside.
const IDENTITY_VARIABLES: [&str; 5] = [
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "EMAIL",
];

/// For a repository whose config cannot be written and whose other worktrees are out of sight.
const SHARED_REPOSITORY: [(&str, &str); 5] = [
    ("branch.autoSetupMerge", "false"),
    ("push.default", "current"),
    ("gc.worktreePruneExpire", "never"),
    ("gc.reflogExpire", "never"),
    ("gc.reflogExpireUnreachable", "never"),
];

pub fn configure(plan: &mut Plan, host: &Host, settings: &[Entry]) {
    let mut inside = vec![
        Entry::new("include.path", "/etc/gitconfig"),
        // Engines in a virtual machine show mounts as someone else's.
        Entry::new("safe.directory", "*"),
    ];
    // The repository's settings are seen inside already, but for an identity that it includes.
    let carried = |entry: &&Entry| entry.is_portable() && (!entry.local || entry.is("user.*"));
    inside.extend(settings.iter().filter(carried).cloned());
    let ignores = session_file(plan, "gitignore", ignores(plan, host, settings));
    inside.push(Entry::new("core.excludesFile", ignores));
    if plan.ssh_agent.value {
        inside.extend(signing(host, settings));
    }

    let shared = plan.workspace.controls.git_dirs.clone();
    if !shared.is_empty() {
        let entries = SHARED_REPOSITORY.map(|(key, value)| Entry::new(key, value));
        let file = session_file(plan, "gitconfig-shared", git_config::render(&entries));
        for dir in shared.iter().filter(|dir| dir.join("config").exists()) {
            let upstreams = format!("{HOME}/.git-upstreams{}/config", dir.display());
            let pattern = literal_pattern(&dir.to_string_lossy());
            for below in ["", "/worktrees/*"] {
                let key = format!("includeIf.gitdir:{pattern}{below}.path");
                inside.extend([&file, &upstreams].map(|path| Entry::new(&key, path)));
            }
        }
    }
    let wrapper = include_str!("../../builtin/git.sh");
    if plan.image.ready.is_none() {
        plan.image.files.insert(WRAPPER.into(), wrapper.into());
    } else if !shared.is_empty() {
        plan.files.insert(WRAPPER.into(), wrapper.into());
    }

    let file = session_file(plan, "gitconfig", git_config::render(&inside));
    set_default(plan, "GIT_CONFIG_SYSTEM", Some(file));
    for name in IDENTITY_VARIABLES {
        if host.var(name).is_some() {
            set_default(plan, name, None);
        }
    }
}

/// The user's own patterns, and whatever is mounted into the work tree: that is not the agent's work,
/// and `git add`, `clean` and `stash` would fail on it.
fn ignores(plan: &Plan, host: &Host, settings: &[Entry]) -> String {
    let root = &plan.workspace.root;
    let mounted = plan.mounts.iter().map(|mount| &mount.value);
    let patterns = mounted
        .filter(|mount| match mount.kind {
            MountKind::Workspace => false,
            MountKind::Protection => !mount.writable,
            _ => true,
        })
        .filter_map(|mount| mount.target.strip_prefix(root).ok())
        .map(|path| format!("/{}", literal_pattern(&path.to_string_lossy())));
    let mut lines = vec![git_config::user_ignores(host, settings)];
    lines.extend(patterns);
    lines.join("\n") + "\n"
}

/// Signing as on the host, if that is with an ssh key: the forwarded agent holds its private half.
fn signing(host: &Host, settings: &[Entry]) -> Vec<Entry> {
    let uses_ssh = git_config::last(settings, "gpg.format").is_some_and(|it| it.value == "ssh");
    if !uses_ssh {
        return Vec::new();
    }
    let key = match git_config::last(settings, "user.signingkey") {
        Some(setting) => match public_key(host, setting) {
            Some(key) => Entry::new("user.signingKey", format!("key::{key}")),
            None => return Vec::new(),
        },
        None => Entry::new("gpg.ssh.defaultKeyCommand", "ssh-add -L"),
    };
    let switches = settings
        .iter()
        .filter(|entry| entry.is("commit.gpgsign tag.gpgsign"));
    let mut entries = vec![Entry::new("gpg.format", "ssh"), key];
    entries.extend(switches.cloned());
    entries
}

/// The setting holds a public key, or the path of either half of a pair.
fn public_key(host: &Host, setting: &Entry) -> Option<String> {
    let mut file = setting.path(&host.home, &host.home).into_os_string();
    if Path::new(&file).extension().is_none_or(|end| end != "pub") {
        file.push(".pub");
    }
    let text = match paths::read_small(&paths::resolve(&PathBuf::from(file))) {
        Ok(contents) => String::from_utf8_lossy(&contents).into_owned(),
        Err(_) => setting.value.trim_start_matches("key::").into(),
    };
    let key = text.lines().next()?;
    let kinds = ["ssh-", "ecdsa-", "sk-"];
    (kinds.iter().any(|kind| key.starts_with(kind)) && key.contains(' ')).then(|| key.into())
}

/// Adds a file, for its path inside.
fn session_file(plan: &mut Plan, name: &str, contents: String) -> String {
    let path = format!("{SESSION_FILES}/{name}");
    plan.files.insert(path.clone().into(), contents);
    path
}

fn set_default(plan: &mut Plan, name: &str, value: Option<String>) {
    if plan.env.iter().all(|variable| variable.value.name != name) {
        let name = name.into();
        plan.env.push(Setting::built_in(Variable { name, value }));
    }
}
