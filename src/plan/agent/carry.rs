//! Read-only mounts that put the user's own agent config into effect.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    add_mount,
    admission::{Admission, is_script, is_system},
    settings::{Found, Settings},
};
use crate::{
    config::{agent::EntryKind, normalise},
    host::Host,
    plan::{HOME, Mount, MountKind, Plan},
    workspace::paths,
};

/// Each mount slows the launch.
const MAX_MOUNTS: usize = 200;

/// How far the search for symlinks goes: `skills/NAME/scripts/lib/FILE`.
const MAX_DEPTH: usize = 4;
const MAX_VISITS: usize = 3000;

const PRIVATE: &str = "it leads to private or system files";

pub(super) fn add_mounts(plan: &mut Plan, host: &Host, settings: &Settings) {
    let reads = plan.agent.reads.clone();
    let mut carrier = Carrier {
        plan,
        host,
        admission: &settings.admission,
        unsearched: Vec::new(),
        in_workspace: Vec::new(),
        mounted: 0,
    };
    settings
        .refused
        .iter()
        .for_each(|path| carrier.refuse(path, PRIVATE));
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
    carrier.follow_links(settings);
    let in_workspace = carrier.in_workspace;
    if plan.isolated.is_none() {
        protect_in_workspace(plan, host, in_workspace);
    }
}

struct Carrier<'a> {
    plan: &'a mut Plan,
    host: &'a Host,
    admission: &'a Admission<'a>,
    /// Mounted directories, as source and target, whose symlinks have yet to be followed.
    unsearched: Vec<(PathBuf, PathBuf)>,
    /// Config that needs no mount of its own, since the workspace's shows it.
    in_workspace: Vec<PathBuf>,
    mounted: usize,
}

impl Carrier<'_> {
    /// Makes the container's `target` show what the host's `path` leads to, if that is allowed.
    fn bring(&mut self, path: &Path, target: &Path) {
        let Ok(source) = fs_err::canonicalize(path) else {
            return;
        };
        if let Some(provider) = self.provider(target) {
            if provider.kind == MountKind::Workspace {
                self.in_workspace.push(source);
            }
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
            return self.refuse(path, PRIVATE);
        }
        self.mount(&source, target, true);
    }

    fn mount(&mut self, source: &Path, target: &Path, search: bool) {
        if self.provider(target).is_some() {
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

    /// The mount that already decides what is at `target`.
    fn provider(&self, target: &Path) -> Option<&Mount> {
        let around = self
            .mounts()
            .filter(|mount| target.starts_with(&mount.target));
        let nearest = around.max_by_key(|mount| mount.target.as_os_str().len());
        nearest.filter(|mount| mount.kind != MountKind::AgentState || mount.target == target)
    }

    fn refuse(&mut self, path: &Path, reason: &str) {
        self.plan.notes.push(format!(
            "{} is left out of the session: {reason}; \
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
            self.bring_named(&path, &normalise(&target), settings);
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
                    self.bring_named(&path, &normalise(&target), settings);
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
    fn follow_links(&mut self, settings: &Settings) {
        let mut visits = 0;
        while let Some((source, target)) = self.unsearched.pop() {
            self.bring_shelves(&source, &target, settings);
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
                    if self.leaves_repository(item.path(), &source, settings) {
                        self.refuse(item.path(), "it leads out of its repository");
                    } else {
                        let target = normalise(&target.join(rest).with_file_name(text));
                        self.bring(item.path(), &target);
                    }
                }
            }
        }
    }

    /// Where `directory` has a link to each thing in another directory, as dotfile managers make
    /// them, one mount of that other directory serves them all.
    fn bring_shelves(&mut self, directory: &Path, target: &Path, settings: &Settings) {
        let mut shelves: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
        for item in WalkDir::new(directory)
            .min_depth(1)
            .max_depth(1)
            .into_iter()
            .flatten()
        {
            if item.path_is_symlink()
                && !self.leaves_repository(item.path(), directory, settings)
                && let Ok(text) = fs_err::read_link(item.path())
                && let Some(shelf) = text.parent()
            {
                shelves
                    .entry(shelf.into())
                    .or_default()
                    .insert(directory.join(&text));
            }
        }
        for (shelf, linked) in shelves.into_iter().filter(|(_, linked)| linked.len() > 1) {
            let path = directory.join(&shelf);
            if linked.into_iter().eq(paths::children(&path)) {
                self.bring(&path, &normalise(&target.join(shelf)));
            }
        }
    }

    /// Whether `link`, found in `searched`, leads out of a skill or the like that is a repository.
    /// Such a link came with the clone or from an agent that worked there, and not from the user.
    fn leaves_repository(&self, link: &Path, searched: &Path, settings: &Settings) -> bool {
        let is_entry = |path: &Path| settings.found.iter().any(|found| found.source == path);
        let is_foreign = |path: &&Path| {
            *path == self.plan.workspace.root || !is_entry(path) && path.join(".git").exists()
        };
        let mut around = (link.ancestors().skip(1)).take_while(|path| path.starts_with(searched));
        around.find(is_foreign).is_some_and(|repository| {
            fs_err::canonicalize(link).is_ok_and(|end| !end.starts_with(repository))
        })
    }
}

/// In a dotfiles repository the config is also within reach through the workspace. There it is made
/// read-only, and the directories above it become mount points, which cannot be renamed away.
fn protect_in_workspace(plan: &mut Plan, host: &Host, mut sources: Vec<PathBuf>) {
    let root = plan.workspace.root.clone();
    let inside = |path: &Path| path.starts_with(&root) && path != root;
    let mounts = plan.mounts.iter().map(|mount| &mount.value);
    let config = mounts.filter(|mount| mount.kind == MountKind::AgentConfig);
    sources.extend(config.map(|mount| mount.source.clone()));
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
