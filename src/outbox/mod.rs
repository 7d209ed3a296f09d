//! The changes that agents propose to the user's own config for them.
//!
//! An agent may still be writing to its outbox. So a proposal is read once, following no symlink,
//! and those same bytes are shown and written.

mod review;

use std::{
    ffi::OsStr,
    io::Read,
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, MetadataExt, Permissions, PermissionsExt};
use jiff::Timestamp;
pub use review::{Review, State};

use crate::{
    agent::baseline::{self, Baseline},
    config::Agent,
    error::{Error, Kind, Result},
    host::Host,
    store::{self, Store},
    text,
    workspace::{
        Workspace, paths,
        place::{Folder, Place},
    },
};

/// More than anyone would review.
const MAX_BYTES: u64 = 1 << 20;
const MAX_PROPOSALS: usize = 2000;
const MAX_DEPTH: usize = 16;

/// Something that an agent left in its outbox.
pub struct Proposal {
    pub agent: String,
    /// Relative to the outbox, and to the agent's config directory.
    pub path: PathBuf,
    outbox: PathBuf,
}

struct Contents {
    bytes: Vec<u8>,
    executable: bool,
    written: Timestamp,
}

/// The proposals made in one workspace.
pub struct Outbox {
    workspace: PathBuf,
    pub proposals: Vec<Proposal>,
}

impl Outbox {
    /// The nearest one that holds anything. `ramekin DIR` makes a workspace of a directory inside a
    /// repository, so those on the way up to the root count too.
    pub fn find(store: &Store, workspace: &Workspace) -> Result<Self> {
        let ancestors = workspace.start.ancestors();
        for directory in ancestors.take_while(|directory| *directory != workspace.root) {
            let outbox = Self::open(store, directory)?;
            if !outbox.proposals.is_empty() {
                return Ok(outbox);
            }
        }
        Self::open(store, &workspace.root)
    }

    fn open(store: &Store, workspace: &Path) -> Result<Self> {
        let mut proposals = Vec::new();
        let root = paths::resolve(&store.workspace(workspace).join("outbox"));
        for outbox in paths::children(&root).iter().filter(|path| path.is_dir()) {
            let mut found = Vec::new();
            walk(&Folder::open(outbox)?, Path::new(""), &mut found);
            let agent = outbox.file_name().unwrap_or_default().to_string_lossy();
            proposals.extend(found.into_iter().map(|path| Proposal {
                agent: agent.to_string(),
                outbox: outbox.clone(),
                path,
            }));
        }
        Ok(Self {
            workspace: workspace.into(),
            proposals,
        })
    }

    /// Keeps the proposals that `names` name, with or without their agent or as a directory. With no
    /// names it keeps them all.
    pub fn narrow(&mut self, names: &[PathBuf]) -> Result<()> {
        for name in names {
            if !self
                .proposals
                .iter()
                .any(|proposal| proposal.is_named(name))
            {
                let known: Vec<_> = self.proposals.iter().map(Proposal::name).collect();
                let typed = name.to_string_lossy();
                let hint = text::suggestion(&typed, known.iter().map(String::as_str));
                return Err(Kind::Usage
                    .error(format!("there is no proposal `{typed}`"))
                    .hint(hint.unwrap_or_else(|| "`ramekin outbox list` shows them".into())));
            }
        }
        self.proposals.retain(|proposal| {
            names.is_empty() || names.iter().any(|name| proposal.is_named(name))
        });
        Ok(())
    }

    /// Reads a proposal and the file that it would replace. It fails if the proposal must not be applied.
    pub fn review<'a>(
        &self,
        host: &Host,
        proposal: &'a Proposal,
        to: Option<&Path>,
    ) -> Result<Review<'a>> {
        let contents = proposal.read()?;
        let recorded = Baseline::at(&Baseline::of(&proposal.outbox), contents.written).cloned();
        let assumed = || {
            let agent = Agent::built_in(&proposal.agent)?;
            Some(Baseline {
                began: contents.written,
                ..Baseline::take(host, agent.config_directory()?)
            })
        };
        let baseline = recorded.or_else(assumed);
        let baseline =
            baseline.ok_or_else(|| refuse("nothing records where this agent keeps its config"))?;
        Review::new(proposal, contents, &baseline, &self.workspace, to)
    }
}

impl Proposal {
    /// What the commands call it.
    pub fn name(&self) -> String {
        format!("{}/{}", self.agent, self.path.display())
    }

    fn is_named(&self, name: &Path) -> bool {
        !name.as_os_str().is_empty()
            && (self.path.starts_with(name)
                || Path::new(&self.agent).join(&self.path).starts_with(name))
    }

    fn read(&self) -> Result<Contents> {
        let place = Place::at(&self.outbox.join(&self.path))?;
        if !place.metadata()?.is_some_and(|found| found.is_file()) {
            return Err(refuse("it is not a regular file"));
        }
        let (file, found) = place.folder.file(&place.name)?;
        let file = file.into_std();
        let mut bytes = Vec::new();
        (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(refuse("it is larger than 1 MiB"));
        }
        Ok(Contents {
            bytes,
            executable: found.mode() & 0o100 != 0,
            written: baseline::written(&file.metadata()?),
        })
    }

    /// Removes it, and the directories that it leaves empty. Every step stays inside the outbox,
    /// whatever a running agent swaps for a symlink.
    pub fn discard(&self) -> Result<()> {
        let outbox = Dir::open_ambient_dir(&self.outbox, cap_std::ambient_authority())?;
        let is_directory = |path: &Path| {
            outbox
                .symlink_metadata(path)
                .is_ok_and(|found| found.is_dir())
        };
        let ancestors = self.path.ancestors();
        let directories: Vec<_> = ancestors.filter(|path| is_directory(path)).collect();
        let remove = || {
            // The agent can take away its owner's permissions.
            for directory in &directories {
                outbox.set_permissions(directory, Permissions::from_mode(0o700))?;
            }
            if is_directory(&self.path) {
                outbox.remove_dir_all(&self.path)
            } else {
                outbox.remove_file(&self.path)
            }
        };
        store::optional(remove()).map_err(|cause| {
            Kind::Io
                .error(format!("cannot discard {}: {cause}", self.name()))
                .hint("run this again: each time unlocks one more level of directories")
        })?;
        for directory in directories {
            // It stays if it holds other proposals.
            let _ = outbox.remove_dir(directory);
        }
        Ok(())
    }
}

fn refuse(reason: &str) -> Error {
    Kind::Conflict
        .error(reason)
        .hint("`ramekin outbox discard` removes it")
}

/// A directory that cannot be entered is listed itself, so that it can be discarded.
fn walk(folder: &Folder, path: &Path, found: &mut Vec<PathBuf>) {
    let mut names = folder.names().unwrap_or_default();
    names.sort();
    let enter = |name: &OsStr| {
        let child = folder
            .child(name)
            .ok()
            .filter(|child| child.names().is_ok());
        child.filter(|_| path.iter().count() < MAX_DEPTH)
    };
    for name in names {
        if found.len() >= MAX_PROPOSALS {
            return;
        }
        match enter(&name) {
            Some(child) => walk(&child, &path.join(name), found),
            None => found.push(path.join(name)),
        }
    }
}
