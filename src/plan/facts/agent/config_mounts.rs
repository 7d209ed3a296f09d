//! The search for all that the user's agent config needs mounted: its entries, the paths that its
//! settings name, and what its symlinks lead to.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    mount_policy::{MountPolicy, is_script, is_system},
    settings::{Found, Settings},
};
use crate::{
    config::{Agent, HOME, agent::EntryKind, normalise},
    host::Host,
    workspace::paths,
};

/// How far the search for symlinks goes: `skills/NAME/scripts/lib/FILE`.
const MAX_DEPTH: usize = 4;
pub const MAX_VISITS: usize = 3000;

pub struct Search {
    /// Each comes after the one that it was found in.
    pub candidates: Vec<Candidate>,
    /// Whether there were more than [`MAX_VISITS`] files to look at.
    pub is_cut_short: bool,
}

pub struct Candidate {
    /// On the host, as it was named.
    pub path: PathBuf,
    /// Where that leads.
    pub source: PathBuf,
    /// Where the container will look for it.
    pub target: PathBuf,
    pub directory: bool,
    pub standing: Standing,
    /// The index of the candidate that holds the symlink to this one.
    pub found_in: Option<usize>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Standing {
    /// One of the entries that the agent's definition lists.
    Entry,
    /// A setting or a symlink leads to it, and it may be mounted.
    Referenced,
    /// The container looks for it in the workspace, which is there already.
    InWorkspace,
    Private,
    /// A symlink that leads out of the repository that it came with.
    LeavesRepository,
}

impl Search {
    pub(super) fn run(
        agent: &Agent,
        host: &Host,
        root: &Path,
        settings: &Settings,
        policy: &MountPolicy,
    ) -> Self {
        let mut searcher = Searcher {
            host,
            root,
            settings,
            policy,
            candidates: Vec::new(),
            taken: BTreeMap::new(),
            unsearched: Vec::new(),
            searching: None,
        };
        for found in &settings.found {
            searcher.add_entry(found, &found.target);
        }
        for path in &agent.reads {
            searcher.add(&host.home.join(path), &Path::new(HOME).join(path));
        }
        for found in &settings.found {
            searcher.follow_settings(found);
        }
        let is_cut_short = !searcher.follow_links();
        Self {
            candidates: searcher.candidates,
            is_cut_short,
        }
    }
}

struct Searcher<'a> {
    host: &'a Host,
    root: &'a Path,
    settings: &'a Settings<'a>,
    policy: &'a MountPolicy<'a>,
    candidates: Vec<Candidate>,
    /// The targets of the candidates that may be mounted.
    taken: BTreeMap<PathBuf, Standing>,
    /// The indexes of the directories whose symlinks have yet to be followed.
    unsearched: Vec<usize>,
    searching: Option<usize>,
}

impl Searcher<'_> {
    /// Notes that the container's `target` should show what the host's `path` leads to.
    fn add(&mut self, path: &Path, target: &Path) {
        let Ok(source) = fs_err::canonicalize(path) else {
            return;
        };
        let standing = if target.starts_with(self.root) {
            Standing::InWorkspace
        } else if self.around(target).any(|it| it == Standing::Entry) {
            return;
        } else if is_system(target) || !self.policy.allows(&source) {
            Standing::Private
        } else {
            Standing::Referenced
        };
        self.push(path, source, target, standing, true);
    }

    fn add_entry(&mut self, found: &Found, target: &Path) {
        let search = found.entry.kind == EntryKind::Config;
        self.push(
            &found.source,
            found.source.clone(),
            target,
            Standing::Entry,
            search,
        );
    }

    fn push(
        &mut self,
        path: &Path,
        source: PathBuf,
        target: &Path,
        standing: Standing,
        search: bool,
    ) {
        let directory = source.is_dir();
        let may_be_mounted = matches!(standing, Standing::Entry | Standing::Referenced);
        if may_be_mounted && self.around(target).next().is_none() {
            self.taken.insert(target.into(), standing);
            if directory && search {
                self.unsearched.push(self.candidates.len());
            }
        }
        self.candidates.push(Candidate {
            path: path.into(),
            source,
            target: target.into(),
            directory,
            standing,
            found_in: self.searching,
        });
    }

    /// The standings of the earlier candidates that `target` lies in.
    fn around(&self, target: &Path) -> impl Iterator<Item = Standing> {
        (target.ancestors()).filter_map(|above| self.taken.get(above).copied())
    }

    /// Adds what the settings name, under the spelling that they use.
    fn follow_settings(&mut self, found: &Found) {
        let strings = |pointers: &[String]| -> Vec<String> {
            let strings = pointers.iter().flat_map(|pointer| found.strings(pointer));
            strings.map(Into::into).collect()
        };
        for text in strings(&found.entry.paths) {
            let text = text.trim_start_matches('+').trim_start_matches("file://");
            let (path, target) = self
                .locate(text)
                .unwrap_or_else(|| (found.parent.join(text), found.target.with_file_name(text)));
            self.add_named(&path, &normalise(&target));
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
                    self.add_named(&path, &normalise(&target));
                }
            }
        }
    }

    /// Like [`Self::add`], but a path in one of the agent's entries brings the whole entry, so
    /// that one mount serves every plugin and a script finds its neighbours.
    fn add_named(&mut self, path: &Path, target: &Path) {
        for found in &self.settings.found {
            let spelled = found
                .parent
                .join(found.target.file_name().unwrap_or_default());
            if target.starts_with(&spelled) {
                return self.add_entry(found, &spelled);
            }
        }
        self.add(path, target);
    }

    /// What an absolute path, or one from the home directory, means on the host and in the container.
    fn locate(&self, text: &str) -> Option<(PathBuf, PathBuf)> {
        let mut homes = ["~/", "$HOME/", "${HOME}/"].into_iter();
        match homes.find_map(|home| text.strip_prefix(home)) {
            Some(rest) => Some((self.host.home.join(rest), Path::new(HOME).join(rest))),
            None => text.starts_with('/').then(|| (text.into(), text.into())),
        }
    }

    /// Adds what each symlink leads to, and says whether it got to the end.
    fn follow_links(&mut self) -> bool {
        let mut visits = 0;
        while let Some(index) = self.unsearched.pop() {
            self.searching = Some(index);
            let directory = &self.candidates[index];
            let (source, target) = (directory.source.clone(), directory.target.clone());
            self.add_link_directories(&source, &target);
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
                    return false;
                }
                if item.path_is_symlink()
                    && let Ok(text) = fs_err::read_link(item.path())
                    && let Ok(rest) = item.path().strip_prefix(&source)
                {
                    let (link, target) = (
                        item.path(),
                        normalise(&target.join(rest).with_file_name(text)),
                    );
                    if self.leaves_repository(link, &source) {
                        let end = paths::resolve(link);
                        self.push(link, end, &target, Standing::LeavesRepository, false);
                    } else {
                        self.add(link, &target);
                    }
                }
            }
        }
        true
    }

    /// Where `directory` has a link to each thing in another directory, as dotfile managers make
    /// them, one mount of that other directory serves them all.
    fn add_link_directories(&mut self, directory: &Path, target: &Path) {
        let mut linked_into: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
        for item in WalkDir::new(directory)
            .min_depth(1)
            .max_depth(1)
            .into_iter()
            .flatten()
        {
            if item.path_is_symlink()
                && !self.leaves_repository(item.path(), directory)
                && let Ok(text) = fs_err::read_link(item.path())
                && let Some(other) = text.parent()
            {
                linked_into
                    .entry(other.into())
                    .or_default()
                    .insert(directory.join(&text));
            }
        }
        for (other, linked) in linked_into
            .into_iter()
            .filter(|(_, linked)| linked.len() > 1)
        {
            let path = directory.join(&other);
            if linked.into_iter().eq(paths::children(&path)) {
                self.add(&path, &normalise(&target.join(other)));
            }
        }
    }

    /// Whether `link`, found in `searched`, leads out of a skill or the like that is a repository.
    /// Such a link came with the clone or from an agent that worked there, and not from the user.
    fn leaves_repository(&self, link: &Path, searched: &Path) -> bool {
        let is_entry = |path: &Path| self.settings.found.iter().any(|found| found.source == path);
        let is_foreign =
            |path: &&Path| *path == self.root || !is_entry(path) && path.join(".git").exists();
        let mut around = (link.ancestors().skip(1)).take_while(|path| path.starts_with(searched));
        around.find(is_foreign).is_some_and(|repository| {
            fs_err::canonicalize(link).is_ok_and(|end| !end.starts_with(repository))
        })
    }
}
