//! What the index calls submodules. The host's `git status` runs git in each, under its own config.

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use crate::{
    error::{Kind, Result},
    workspace::{
        Repository,
        git::{Git, fields},
        git_config, paths,
    },
};

/// Only a git that an agent has set to read a FIFO takes this long.
const PATIENCE: Duration = Duration::from_secs(10);

/// An inode, and when it last changed.
type Stamp = Option<(u64, i64, i64)>;

pub struct Gitlinks {
    git: Git,
    repository: Repository,
    pub work_trees: Vec<PathBuf>,
    /// The index as it was when it was last read.
    index: Stamp,
    /// git runs on a thread of its own, so that making it hang does not stop the watch.
    reading: Option<Receiver<Vec<PathBuf>>>,
    seen: HashMap<PathBuf, [Stamp; 4]>,
}

impl Gitlinks {
    /// Goes by `.gitmodules` until the index changes, which saves running git at launch.
    pub fn new(git: Git, repository: Repository) -> Self {
        Self {
            work_trees: git_config::skim(&repository.work_tree.join(".gitmodules"), "path"),
            index: stamp(&repository.git_dir.join("index")),
            reading: None,
            seen: HashMap::new(),
            git,
            repository,
        }
    }

    /// Has the index read again, whether or not it changes.
    pub fn distrust(&mut self) {
        self.index = None;
    }

    /// The git directories whose controls changed since the last call. It never waits for git.
    pub fn changed(&mut self) -> Vec<PathBuf> {
        if self.collect(Duration::ZERO) {
            self.read_if_changed();
        }
        let git_dirs = self
            .work_trees
            .iter()
            .filter_map(|tree| Repository::git_dir_of(tree));
        git_dirs
            .filter(|dir| {
                let now = ["config", "config.worktree", "commondir", "hooks"]
                    .map(|name| stamp(&dir.join(name)));
                self.seen.insert(dir.clone(), now) != Some(now)
            })
            .collect()
    }

    /// Waits until `work_trees` agrees with the index.
    pub fn settle(&mut self) -> Result<()> {
        if self.collect(PATIENCE) {
            self.read_if_changed();
            if self.collect(PATIENCE) {
                return Ok(());
            }
        }
        Err(Kind::Io.error("`git ls-files` does not finish"))
    }

    /// Whether no reading is under way any longer.
    fn collect(&mut self, patience: Duration) -> bool {
        if let Some(Ok(found)) = self.reading.as_ref().map(|it| it.recv_timeout(patience)) {
            self.work_trees = found;
            self.reading = None;
        }
        self.reading.is_none()
    }

    fn read_if_changed(&mut self) {
        let now = stamp(&self.repository.git_dir.join("index"));
        if std::mem::replace(&mut self.index, now) == now {
            return;
        }
        let (git, root) = (self.git.clone(), self.repository.work_tree.clone());
        let (sender, receiver) = mpsc::channel();
        self.reading = Some(receiver);
        thread::spawn(move || {
            let index = git.run(["ls-files", "--stage", "-z"]).unwrap_or_default();
            let gitlinks = fields(&index).filter(|entry| entry.starts_with(b"160000"));
            let names = gitlinks.filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
            sender.send(
                names
                    .map(|name| root.join(paths::from_bytes(name)))
                    .collect(),
            )
        });
    }
}

fn stamp(path: &Path) -> Stamp {
    let found = fs_err::symlink_metadata(path).ok()?;
    Some((found.ino(), found.ctime(), found.ctime_nsec()))
}
