//! Finding, at exit, the changed files that the host acts on unasked.
//!
//! The tree is listed on another thread while the session runs. At exit only the directories whose
//! change time has moved are listed again; an agent cannot set that time back.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

use crate::{
    plan::Plan,
    text,
    workspace::{Repository, Workspace, paths, unasked},
};

/// What steers git in a git directory that has no read-only mounts.
const GIT_CONTROLS: [&str; 3] = ["config", "config.worktree", "commondir"];

/// What the agent must be able to write in any git directory, and git then obeys.
const GIT_INSTRUCTIONS: [&str; 3] = [
    "info/attributes",
    "objects/info/alternates",
    "rebase-merge/git-rebase-todo",
];

pub struct Findings {
    pub changed: BTreeSet<PathBuf>,
    /// Git directories that were made during the session, and that the host's git could come across.
    pub new_git_dirs: BTreeSet<PathBuf>,
    /// The nested `.git` directories that were there already, with what their `config` held.
    pub old_git_dirs: BTreeMap<PathBuf, Vec<u8>>,
}

pub struct Survey(JoinHandle<Listing>);

impl Survey {
    /// Looks for what changes, or has changed, since `began`.
    pub fn start(plan: &Plan, began: SystemTime) -> Self {
        let covered = plan
            .mounts
            .iter()
            .map(|mount| &mount.value)
            .filter(|mount| {
                let root = mount.target == plan.workspace.root;
                !(root || mount.shows_workspace() && mount.writable)
            });
        let git_dirs = &plan.workspace.controls.git_dirs;
        let mut listing = Listing {
            workspace: plan.workspace.clone(),
            began,
            skipped: covered
                .map(|mount| &mount.target)
                .chain(git_dirs)
                .cloned()
                .collect(),
            directories: HashMap::new(),
            files: BTreeSet::new(),
            before: BTreeMap::new(),
            git_dirs: BTreeSet::new(),
            old_git_dirs: BTreeMap::new(),
        };
        Self(thread::spawn(move || {
            // On Linux a priority is a thread's own, and the launch should come first.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            listing.walk(listing.workspace.root.clone());
            listing.remember();
            listing
        }))
    }

    /// `gitlinks` are the index's submodules, and `exposed` are read-only paths that lost their mounts.
    pub fn finish(self, gitlinks: &[PathBuf], exposed: &[PathBuf]) -> Findings {
        let mut listing = self
            .0
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let known = listing.directories.iter();
        let stale: Vec<_> = known
            .filter(|(path, inode)| listing.is_stale(path, **inode))
            .map(|(path, _)| path.clone())
            .collect();
        let ordinary: HashSet<_> = stale
            .iter()
            .filter(|it| !listing.git_dirs.contains(*it))
            .cloned()
            .collect();
        for directory in stale {
            listing.walk(directory);
        }
        for path in exposed {
            let below = walkdir::WalkDir::new(path)
                .follow_root_links(false)
                .into_iter()
                .flatten();
            let files = below.filter(|entry| !entry.file_type().is_dir());
            let files = files
                .map(walkdir::DirEntry::into_path)
                .filter(|file| listing.touched(file));
            listing.files.extend(files.collect::<Vec<_>>());
        }
        listing.follow_git(gitlinks);
        listing.findings(&ordinary)
    }
}

struct Listing {
    workspace: Workspace,
    began: SystemTime,
    /// What the agent cannot write, or what is guarded otherwise.
    skipped: HashSet<PathBuf>,
    /// With their inode numbers: a directory that is moved takes its old subdirectories along.
    directories: HashMap<PathBuf, u64>,
    files: BTreeSet<PathBuf>,
    before: BTreeMap<PathBuf, String>,
    git_dirs: BTreeSet<PathBuf>,
    old_git_dirs: BTreeMap<PathBuf, Vec<u8>>,
}

impl Listing {
    /// Lists `top`, and the directories below it that have not been listed.
    fn walk(&mut self, top: PathBuf) {
        let mut pending = vec![top];
        while let Some(directory) = pending.pop() {
            let Some(found) = fs_err::symlink_metadata(&directory)
                .ok()
                .filter(Metadata::is_dir)
            else {
                continue;
            };
            self.directories.insert(directory.clone(), found.ino());
            let mut below = self.list(&directory);
            below.retain(|path| {
                !self.directories.contains_key(path) && !self.skipped.contains(path)
            });
            pending.append(&mut below);
        }
    }

    /// Notes the files that count in `directory`, and returns its subdirectories.
    fn list(&mut self, directory: &Path) -> Vec<PathBuf> {
        let Ok(entries) = fs_err::read_dir(directory) else {
            // Closing a directory is a way to hide what is in it.
            if self.touched(directory) {
                self.files.insert(directory.into());
            }
            return Vec::new();
        };
        let relative = directory
            .strip_prefix(&self.workspace.root)
            .unwrap_or(directory);
        let counts = unasked::includes(relative);
        let (mut files, mut below, mut git) = (Vec::new(), Vec::new(), false);
        for entry in entries.flatten() {
            let name = entry.file_name();
            if name == "CACHEDIR.TAG" && relative != Path::new("") && !self.touched(&entry.path()) {
                return Vec::new();
            }
            git |= name == "HEAD"
                && ["objects", "commondir"]
                    .iter()
                    .any(|it| directory.join(it).exists());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                below.extend((name != "node_modules").then(|| entry.path()));
            } else if counts || unasked::is_named(&name) {
                files.push(entry.path());
            }
        }
        if git {
            self.add_git_dir(directory.into());
            if directory.ends_with(".git") {
                return Vec::new();
            }
        }
        self.files.extend(
            files
                .into_iter()
                .filter(|file| !self.skipped.contains(file)),
        );
        below
    }

    fn add_git_dir(&mut self, git_dir: PathBuf) {
        if !self.workspace.controls.git_dirs.contains(&git_dir) {
            self.files
                .extend(GIT_CONTROLS.map(|name| git_dir.join(name)));
            let mut hooks = paths::children(&git_dir.join("hooks"));
            hooks.retain(|hook| hook.extension().is_none());
            self.files.extend(hooks);
            self.git_dirs.insert(git_dir);
        }
    }

    /// Notes what the files hold, so that one which is rewritten the same is not named.
    fn remember(&mut self) {
        for git_dir in &self.workspace.controls.git_dirs {
            self.files
                .extend(GIT_INSTRUCTIONS.map(|name| git_dir.join(name)));
        }
        // One by another name may be a tracked fixture, which is the agent's to edit.
        for git_dir in self.git_dirs.iter().filter(|dir| dir.ends_with(".git")) {
            let config = git_dir.join("config");
            if let Some(contents) = paths::read_small(&config)
                .ok()
                .filter(|_| !self.touched(&config))
            {
                self.old_git_dirs.insert(git_dir.clone(), contents);
            }
        }
        for file in &self.files {
            if let Some(digest) = self.digest(file).filter(|_| !self.touched(file)) {
                self.before.insert(file.clone(), digest);
            }
        }
    }

    /// Adds the git directories that the host's git can be led to, wherever they are.
    fn follow_git(&mut self, gitlinks: &[PathBuf]) {
        let pointers = self.files.iter().filter(|file| file.ends_with(".git"));
        let work_trees: Vec<_> = pointers
            .filter_map(|file| file.parent())
            .map(PathBuf::from)
            .chain(gitlinks.iter().cloned())
            .collect();
        let mut git_dirs: Vec<_> = self.git_dirs.iter().cloned().collect();
        if let Some(repository) = &self.workspace.repository {
            git_dirs.extend(
                repository
                    .control_dirs()
                    .into_iter()
                    .filter(|dir| is_new(dir, self.began)),
            );
        }
        git_dirs.extend(
            work_trees
                .iter()
                .filter_map(|tree| Repository::git_dir_of(tree)),
        );
        let common: Vec<_> = git_dirs
            .iter()
            .filter_map(|dir| Repository::common_dir_of(dir))
            .collect();
        for git_dir in git_dirs.into_iter().chain(common) {
            if self.workspace.reaches(&git_dir) {
                self.add_git_dir(git_dir);
            }
        }
    }

    /// `ordinary` are directories that were no git directories when they were first listed.
    fn findings(self, ordinary: &HashSet<PathBuf>) -> Findings {
        let changed = self.files.iter().filter(|file| {
            let (then, now) = (self.before.get(*file), self.digest(file));
            // One that was not there before may have come, untouched, with a directory that was moved.
            let arrived = || {
                self.touched(file)
                    || file
                        .ancestors()
                        .take_while(|it| **it != self.workspace.root)
                        .any(|it| self.touched(it))
            };
            now.is_some_and(|now| then.map_or_else(arrived, |then| *then != now))
        });
        Findings {
            changed: changed.cloned().collect(),
            new_git_dirs: self
                .git_dirs
                .iter()
                .filter(|dir| is_new(dir, self.began) || ordinary.contains(*dir))
                .cloned()
                .collect(),
            old_git_dirs: self.old_git_dirs,
        }
    }

    /// Covers a symlink and what it leads to. Of a file that cannot be read, only its time is known.
    fn digest(&self, file: &Path) -> Option<String> {
        let found = fs_err::symlink_metadata(file).ok()?;
        let destination = paths::resolve(file);
        let contents = match paths::read_small(&destination) {
            _ if !self.workspace.reaches(&destination) => Vec::new(),
            Ok(contents) => contents,
            Err(_) => format!("{}.{}", found.ctime(), found.ctime_nsec()).into(),
        };
        let mode = found.mode().to_le_bytes();
        Some(text::digest([
            paths::to_bytes(&destination),
            &mode,
            &contents,
        ]))
    }

    fn is_stale(&self, directory: &Path, inode: u64) -> bool {
        fs_err::symlink_metadata(directory)
            .is_ok_and(|found| found.ino() != inode || self.is_recent(&found))
    }

    fn touched(&self, path: &Path) -> bool {
        fs_err::symlink_metadata(path).is_ok_and(|found| self.is_recent(&found))
    }

    fn is_recent(&self, found: &Metadata) -> bool {
        let since_epoch = Duration::from_secs(found.ctime().unsigned_abs())
            + Duration::from_nanos(found.ctime_nsec().unsigned_abs());
        SystemTime::UNIX_EPOCH + since_epoch >= self.began
    }
}

pub fn is_new(path: &Path, since: SystemTime) -> bool {
    let born = fs_err::symlink_metadata(path).and_then(|found| found.created());
    born.is_ok_and(|born| born >= since)
}
