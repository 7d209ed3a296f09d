//! What sessions borrow in a workspace: mount points, and git's blind eye to masked files.
//!
//! Removing a mount point on the host detaches that mount in every running container, so a loan
//! ends only when no session holds it. Each loan is a file in the store, written before the change
//! that it records, and each session that relies on it has that file locked. Locks end with their
//! process, so the next session out also settles what a killed one left.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::beneath;
use crate::{
    error::{Kind, Result},
    plan::{Mount, Plan},
    store::{self, Lock, Store},
    text,
    workspace::{
        Repository,
        git::{Git, fields, on_files},
        masks, paths,
        place::Place,
    },
};

#[derive(Deserialize, Serialize)]
enum Loan {
    /// An empty file or directory that was made to be mounted on.
    MountPoint(PathBuf),
    /// Tracked files that were marked skip-worktree, so that git does not see their masks.
    Unseen(Repository, Vec<PathBuf>),
}

pub struct Loans {
    ledger: PathBuf,
    git: Option<Git>,
    held: BTreeMap<PathBuf, Lock>,
}

impl Loans {
    pub fn take(store: &Store, plan: &Plan, git: Option<Git>) -> Result<Self> {
        let mut loans = Self {
            ledger: store.root().join("loans"),
            git,
            held: BTreeMap::new(),
        };
        match loans.take_all(plan) {
            Ok(()) => Ok(loans),
            Err(error) => loans.give_back().and(Err(error)),
        }
    }

    fn take_all(&mut self, plan: &Plan) -> Result<()> {
        let _turn = self.turn()?;
        let mounts = plan.mounts.iter().map(|mount| &mount.value);
        let targets = mounts.clone().map(|mount| (&mount.target, mount.directory));
        for (target, directory) in targets.chain(plan.files.keys().map(|file| (file, false))) {
            if plan.mount_above(target).is_some_and(Mount::shows_workspace)
                && let Some(path) = beneath(plan, target)
            {
                self.mount_point(&path, directory)?;
            }
        }
        // The engine follows symlinks, and an agent may have made one, even since planning.
        for mount in mounts.filter(|mount| mount.shows_workspace()) {
            if paths::resolve(&mount.source) != mount.source {
                return Err(Kind::Io
                    .error(format!(
                        "{} is reached through a symlink",
                        mount.source.display()
                    ))
                    .hint(
                        "an agent may have made it; put the real directory there, then start again",
                    ));
            }
        }
        match &plan.workspace.repository {
            Some(repository) if plan.isolated.is_none() => self.hide(repository, plan),
            _ => Ok(()),
        }
    }

    fn mount_point(&mut self, path: &Path, directory: bool) -> Result<()> {
        let record = self.ledger.join(text::digest([paths::to_bytes(path)]));
        let missing = fs_err::symlink_metadata(path).is_err();
        if !missing && !record.exists() {
            return Ok(());
        }
        if let Some(parent) = path.parent() {
            self.mount_point(parent, true)?;
        }
        if missing {
            self.hold(&record, Some(&Loan::MountPoint(path.into())))?;
            let Place { folder, name } = Place::at(path)?;
            if directory {
                folder.create_dir(&name)?;
            } else {
                folder.create_file(&name, 0o666)?;
            }
        }
        self.hold(&record, None)
    }

    fn hide(&mut self, repository: &Repository, plan: &Plan) -> Result<()> {
        let masked = plan.masked_paths();
        let Some(git) = self.git.clone().filter(|_| !masked.is_empty()) else {
            return Ok(());
        };
        let record = self.ledger.join(text::digest([
            b"index",
            paths::to_bytes(&repository.git_dir),
        ]));
        let mut files = match store::read_json(&record)? {
            Some(Loan::Unseen(_, files)) => files,
            _ => Vec::new(),
        };
        let seen = masks::seen_by_git(&git, &masked)?;
        files.extend(seen.iter().cloned());
        if files.is_empty() {
            return Ok(());
        }
        self.hold(&record, Some(&Loan::Unseen(repository.clone(), files)))?;
        masks::mark(&git, "--skip-worktree", &seen)
    }

    /// Holds the loan in `record`, writing it first if it is given.
    fn hold(&mut self, record: &Path, loan: Option<&Loan>) -> Result<()> {
        if !self.held.contains_key(record) {
            self.held.insert(record.into(), Lock::shared(record)?);
        }
        if let Some(loan) = loan {
            // In place: the locks are on this very file.
            fs_err::write(record, serde_json::to_vec(loan)?)?;
        }
        Ok(())
    }

    /// Ends every loan that no session holds any longer.
    pub fn give_back(mut self) -> Result<()> {
        let _turn = self.turn()?;
        self.held.clear();
        let mut unheld = Vec::new();
        for record in paths::children(&self.ledger) {
            if Lock::try_exclusive(&record)?.is_some() {
                match store::read_json::<Loan>(&record) {
                    Ok(Some(loan)) => unheld.push((loan, record)),
                    _ => fs_err::remove_file(record)?,
                }
            }
        }
        unheld.sort_by_key(|(loan, _)| match loan {
            Loan::MountPoint(path) => Reverse(path.as_os_str().len()),
            Loan::Unseen(..) => Reverse(0),
        });
        for (loan, record) in unheld {
            match loan {
                // One that was filled meanwhile is somebody's work, and stays.
                Loan::MountPoint(path) => drop(remove_if_empty(&path)),
                Loan::Unseen(repository, files) => self.reveal(&repository, &files)?,
            }
            fs_err::remove_file(record)?;
        }
        Ok(())
    }

    fn reveal(&self, repository: &Repository, files: &[PathBuf]) -> Result<()> {
        let Some(git) = self
            .git
            .as_ref()
            .filter(|_| repository.work_tree.exists() && repository.git_dir.exists())
        else {
            return Ok(());
        };
        let git = git.inside(repository);
        let tracked = git.run(on_files(&["ls-files", "-z"], files))?;
        let tracked: Vec<_> = fields(&tracked)
            .map(|name| paths::from_bytes(name).into())
            .collect();
        masks::mark(&git, "--no-skip-worktree", &tracked)
    }

    fn turn(&self) -> Result<Lock> {
        Lock::exclusive(&self.ledger.with_extension("lock"))
    }
}

fn remove_if_empty(path: &Path) -> std::io::Result<()> {
    let place = Place::at(path)?;
    match place.metadata()? {
        Some(found) if found.is_dir() => place.folder.remove_dir(&place.name),
        Some(found) if found.is_file() && found.len() == 0 => place.folder.remove_file(&place.name),
        _ => Ok(()),
    }
}
