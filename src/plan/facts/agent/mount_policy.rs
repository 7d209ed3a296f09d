//! Which host paths a link or a setting in the agent's config may bring into a session.

use std::{
    cell::OnceCell,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    config::{
        Agent,
        agent::{Directory, EntryKind},
    },
    host::Host,
    store::Store,
};

/// Where well-known tools keep credentials and history, relative to the home directory.
const PRIVATE: [&str; 25] = [
    ".aws",
    ".azure",
    ".bash_history",
    ".cargo/credentials.toml",
    ".claude.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/op",
    ".config/sops",
    ".docker",
    ".env",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".zsh_history",
    "Library/Keychains",
];

/// These belong to the system, on the host and in the container alike.
const SYSTEM: [&str; 13] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/opt/ramekin",
    "/private/etc",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr",
];

const SCRIPT_EXTENSIONS: [&str; 10] = [
    "bash", "cjs", "fish", "js", "mjs", "pl", "py", "rb", "sh", "ts",
];

pub(super) struct MountPolicy<'a> {
    agent: &'a Agent,
    host: &'a Host,
    store: &'a Store,
    /// Worked out only when something leads away from the agent's own directory.
    bounds: OnceCell<Bounds>,
}

struct Bounds {
    private: Vec<PathBuf>,
    /// Every agent's directories, which hold logins and transcripts beside config.
    agents: Vec<(PathBuf, Directory)>,
}

impl<'a> MountPolicy<'a> {
    pub fn new(agent: &'a Agent, host: &'a Host, store: &'a Store) -> Self {
        Self {
            agent,
            host,
            store,
            bounds: OnceCell::new(),
        }
    }

    /// Whether `source`, which has its symlinks resolved, may be mounted.
    pub fn allows(&self, source: &Path) -> bool {
        let Bounds { private, agents } = self.bounds.get_or_init(|| self.bounds());
        let overlaps = |path: &PathBuf| path.starts_with(source) || source.starts_with(path);
        let is_config = |directory: &Directory, rest: &Path| {
            let entry = directory.entry(rest);
            entry.map_or_else(
                || is_script(source),
                |entry| entry.kind != EntryKind::Withheld,
            )
        };
        let exposes = |(path, directory): &(PathBuf, Directory)| match source.strip_prefix(path) {
            Ok(rest) => !is_config(directory, rest),
            Err(_) => path.starts_with(source),
        };
        (source.is_file() || source.is_dir())
            && !self.host.home.starts_with(source)
            && (source.starts_with(&self.host.home) || !is_system(source))
            && !private.iter().any(overlaps)
            && !agents.iter().any(exposes)
    }

    fn bounds(&self) -> Bounds {
        let resolve = |path: PathBuf| fs_err::canonicalize(&path).unwrap_or(path);
        let own = [self.store.root().into(), self.host.config_dir()];
        let private = PRIVATE.iter().map(|path| self.host.home.join(path));
        let others = Agent::BUILT_IN
            .iter()
            .filter(|name| **name != self.agent.name);
        let directories = others
            .filter_map(|name| Agent::built_in(name))
            .flat_map(|agent| agent.directories);
        let mut bounds = Bounds {
            private: private.chain(own).map(resolve).collect(),
            agents: Vec::new(),
        };
        for directory in self.agent.directories.iter().cloned().chain(directories) {
            let path = directory.on_host(self.host);
            let logins = directory.logins.iter().map(|login| path.join(&login.name));
            bounds.private.extend(logins.map(resolve));
            bounds.agents.push((resolve(path), directory));
        }
        bounds
    }
}

pub(super) fn is_system(path: &Path) -> bool {
    path.components().count() < 3 || SYSTEM.iter().any(|system| path.starts_with(system))
}

/// Whether `path` is a program, and not data that a program reads or writes.
pub(super) fn is_script(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    let named = extension.is_some_and(|extension| SCRIPT_EXTENSIONS.contains(&extension));
    fs_err::metadata(path)
        .is_ok_and(|file| file.is_file() && (named || file.permissions().mode() & 0o100 != 0))
}
