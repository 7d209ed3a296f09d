//! Read-only mounts that put the user's own agent config into effect.

use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::{
    add_mount,
    admission::{Admission, is_script, is_system},
    settings::{Found, Settings},
};
use crate::{
    config::agent::EntryKind,
    host::Host,
    plan::{HOME, Mount, MountKind, Plan},
};

/// Each mount slows the launch.
const MAX_MOUNTS: usize = 200;

/// How far the search for symlinks goes: `skills/NAME/scripts/lib/FILE`.
const MAX_DEPTH: usize = 4;
const MAX_VISITS: usize = 3000;

pub(super) fn add_mounts(plan: &mut Plan, host: &Host, settings: &Settings) {
    let reads = plan.agent.reads.clone();
    let mut carrier = Carrier {
        plan,
        host,
        admission: &settings.admission,
        unsearched: Vec::new(),
        mounted: 0,
    };
    settings
        .refused
        .iter()
        .for_each(|path| carrier.refuse(path));
    for found in &settings.found {
        let search = found.entry.kind == EntryKind::Config;
        carrier.mount(&found.source, &found.target, search);
    }
    for path in reads {
        carrier.bring(&host.home.join(&path), &Path::new(HOME).join(&path));
    }
    for found in &settings.found {
        carrier.follow_settings(found, settings);
    }
    carrier.follow_links();
    if plan.isolated.is_none() {
        protect_in_workspace(plan, host);
    }
}

struct Carrier<'a> {
    plan: &'a mut Plan,
    host: &'a Host,
    admission: &'a Admission<'a>,
    /// Mounted directories, as source and target, whose symlinks have yet to be followed.
    unsearched: Vec<(PathBuf, PathBuf)>,
    mounted: usize,
}

impl Carrier<'_> {
    /// Makes the container's `target` show what the host's `path` leads to, if that is allowed.
    fn bring(&mut self, path: &Path, target: &Path) {
        let Ok(source) = fs_err::canonicalize(path) else {
            return;
        };
        if self.is_provided(target) {
            return;
        }
        // The container's home, or a part of it that holds state, would be covered up.
        let covers = |mount: &Mount| {
            mount.kind != MountKind::AgentConfig && mount.target.starts_with(target)
        };
        let hides =
            |mount: &Mount| mount.kind == MountKind::Mask && source.starts_with(&mount.target);
        let clashes = self.mounts().any(|mount| covers(mount) || hides(mount));
        if clashes || is_system(target) || !self.admission.admits(&source) {
            return self.refuse(path);
        }
        self.mount(&source, target, true);
    }

    fn mount(&mut self, source: &Path, target: &Path, search: bool) {
        if self.is_provided(target) {
            return;
        }
        self.mounted += 1;
        if self.mounted > MAX_MOUNTS {
            return self.warn(format!(
                "your agent config needs more than {MAX_MOUNTS} mounts, so some of it is left out; \
                 link whole directories, or add the one that the links lead to under `mounts`"
            ));
        }
        let directory = source.is_dir();
        if directory && search {
            self.unsearched.push((source.into(), target.into()));
        }
        let mount = Mount {
            kind: MountKind::AgentConfig,
            source: source.into(),
            target: target.into(),
            writable: false,
            directory,
        };
        add_mount(self.plan, mount);
    }

    fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.plan.mounts.iter().map(|mount| &mount.value)
    }

    /// Whether another mount already decides what is at `target`.
    fn is_provided(&self, target: &Path) -> bool {
        let around = self
            .mounts()
            .filter(|mount| target.starts_with(&mount.target));
        let nearest = around.max_by_key(|mount| mount.target.as_os_str().len());
        nearest.is_some_and(|mount| mount.kind != MountKind::AgentState || mount.target == target)
    }

    fn refuse(&mut self, path: &Path) {
        self.plan.notes.push(format!(
            "{} is left out of the session: it leads to private or system files; \
             name it under `mounts` if the agent should see it",
            self.host.abbreviate(path)
        ));
    }

    fn warn(&mut self, warning: String) {
        if !self.plan.warnings.contains(&warning) {
            self.plan.warnings.push(warning);
        }
    }

    /// Mounts what the settings name, under the spelling that they use.
    fn follow_settings(&mut self, found: &Found, settings: &Settings) {
        let strings = |pointers: &[String]| -> Vec<String> {
            let strings = pointers.iter().flat_map(|pointer| found.strings(pointer));
            strings.map(Into::into).collect()
        };
        for text in strings(&found.entry.paths) {
            let text = text.trim_start_matches('+').trim_start_matches("file://");
            let (path, target) = self
                .locate(text)
                .unwrap_or_else(|| (found.parent.join(text), found.target.with_file_name(text)));
            self.bring_named(&path, &normalize(&target), settings);
        }
        for command in strings(&found.entry.commands) {
            // A setting may hold a whole command or one argument, spaces and all.
            for word in shlex::split(&command)
                .unwrap_or_default()
                .iter()
                .chain([&command])
            {
                let Some((path, target)) = self.locate(word.trim_end_matches(';')) else {
                    continue;
                };
                if is_script(&path) && path.starts_with(&self.host.home) {
                    self.bring_named(&path, &normalize(&target), settings);
                }
            }
        }
    }

    /// Like [`Self::bring`], but a path in one of the agent's entries brings the whole entry, so
    /// that one mount serves every plugin and a script finds its neighbours.
    fn bring_named(&mut self, path: &Path, target: &Path, settings: &Settings) {
        for found in &settings.found {
            let spelled = found
                .parent
                .join(found.target.file_name().unwrap_or_default());
            if target.starts_with(&spelled) {
                return self.mount(
                    &found.source,
                    &spelled,
                    found.entry.kind == EntryKind::Config,
                );
            }
        }
        self.bring(path, target);
    }

    /// What an absolute path, or one from the home directory, means on the host and in the container.
    fn locate(&self, text: &str) -> Option<(PathBuf, PathBuf)> {
        let mut homes = ["~/", "$HOME/", "${HOME}/"].into_iter();
        match homes.find_map(|home| text.strip_prefix(home)) {
            Some(rest) => Some((self.host.home.join(rest), Path::new(HOME).join(rest))),
            None => text.starts_with('/').then(|| (text.into(), text.into())),
        }
    }

    /// Mounts what each symlink leads to, at the place where the container will look for it.
    fn follow_links(&mut self) {
        let mut visits = 0;
        while let Some((source, target)) = self.unsearched.pop() {
            let walk = WalkDir::new(&source)
                .min_depth(1)
                .max_depth(MAX_DEPTH)
                .sort_by_file_name();
            let items = walk.into_iter().filter_entry(|item| {
                !["node_modules", ".git", ".venv"]
                    .iter()
                    .any(|name| item.file_name() == *name)
            });
            for item in items.flatten() {
                visits += 1;
                if visits > MAX_VISITS {
                    return self.plan.notes.push(format!(
                        "only the first {MAX_VISITS} files of your agent config were checked for symlinks"
                    ));
                }
                if item.path_is_symlink()
                    && let Ok(text) = fs_err::read_link(item.path())
                    && let Ok(rest) = item.path().strip_prefix(&source)
                {
                    self.bring(
                        item.path(),
                        &normalize(&target.join(rest).with_file_name(text)),
                    );
                }
            }
        }
    }
}

/// `path` without `.` and `..`, as the container will read it: its mount points are no symlinks.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// In a dotfiles repository the config is also within reach through the workspace. There it is made
/// read-only, and the directories above it become mount points, which cannot be renamed away.
fn protect_in_workspace(plan: &mut Plan, host: &Host) {
    let root = plan.workspace.root.clone();
    let inside = |path: &Path| path.starts_with(&root) && path != root;
    let mounts = plan.mounts.iter().map(|mount| &mount.value);
    let config = mounts.filter(|mount| mount.kind == MountKind::AgentConfig);
    let mut sources: Vec<_> = config.map(|mount| mount.source.clone()).collect();
    for directory in plan.agent.directories.clone() {
        let Ok(path) = fs_err::canonicalize(directory.on_host(host)) else {
            continue;
        };
        let logins = directory.logins.iter().map(|login| path.join(&login.name));
        for target in logins.filter(|login| inside(login) && login.is_file()) {
            let (kind, source) = (MountKind::Mask, "/dev/null".into());
            add_mount(
                plan,
                Mount {
                    kind,
                    source,
                    target,
                    writable: false,
                    directory: false,
                },
            );
        }
        sources.push(path);
    }
    sources.retain(|source| inside(source));
    sources.sort();
    for source in sources {
        let mut steps: Vec<_> = source.ancestors().take_while(|path| inside(path)).collect();
        while let Some(path) = steps.pop() {
            let mut mounts = plan.mounts.iter().map(|mount| &mount.value);
            if mounts.any(|mount| !mount.writable && path.starts_with(&mount.target)) {
                break;
            }
            let mount = Mount {
                kind: MountKind::Protection,
                source: path.into(),
                target: path.into(),
                writable: path != source,
                directory: path.is_dir(),
            };
            add_mount(plan, mount);
        }
    }
}
