//! The branches and tags of the real repository, and of a copy.

use std::{collections::BTreeMap, ffi::OsStr, path::Path};

use serde::{Deserialize, Serialize};

use super::Copy;
use crate::{
    error::{Kind, Result},
    store::optional,
    workspace::{
        git::Git,
        place::{Folder, Place},
    },
};

/// Room for a million packed refs.
const MAX_REF_FILE: u64 = 128 << 20;
const MAX_DEPTH: usize = 32;

/// The name under which [`Refs::moved_since`] reports the commit that is checked out.
pub const HEAD: &str = "HEAD";

/// Object ids by full ref name.
pub type Named = BTreeMap<String, String>;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Refs {
    /// `None` before the first commit.
    pub head: Option<String>,
    /// The full name of the branch that is checked out.
    pub branch: Option<String>,
    /// Branches and tags. A copy's stashes count as branches, so that they come back too.
    pub named: Named,
}

impl Refs {
    /// Also returns the remote-tracking branches.
    pub fn of_host(git: &Git) -> Result<(Self, Named)> {
        let format = "--format=%(objectname) %(refname)";
        let listing = git.run([
            "for-each-ref",
            format,
            "refs/heads",
            "refs/tags",
            "refs/remotes",
        ])?;
        let (named, remote) = pairs(&listing)
            .into_iter()
            .partition(|(name, _)| is_carried(name));
        let refs = Self {
            head: git.ask(["rev-parse", "--verify", "--quiet", "HEAD"])?,
            branch: git.ask(["symbolic-ref", "--quiet", "HEAD"])?,
            named,
        };
        Ok((refs, remote))
    }

    /// Read from the files, which may hold anything. A copy that has lost its `.git` moved nothing.
    pub fn of_copy(copy: &Copy, start: &Self) -> Result<Self> {
        let git_dir = copy.tree().join(".git");
        if copy.workspace().repository.is_none() || !git_dir.join("HEAD").exists() {
            return Ok(start.clone());
        }
        if git_dir.join("reftable").exists() {
            return Err(Kind::Io.error("the session changed its refs to the reftable format"));
        }
        let read = |name: &str| {
            let contents = Place::at(&git_dir.join(name)).and_then(|it| it.read(MAX_REF_FILE));
            optional(contents).map(Option::unwrap_or_default)
        };
        let mut named = pairs(&read("packed-refs")?);
        if let Some(refs) = optional(Folder::open(&git_dir.join("refs")))? {
            read_loose(&refs, Path::new("refs"), &mut named)?;
        }
        named.retain(|name, _| is_carried(name));
        let stashes = String::from_utf8_lossy(&read("logs/refs/stash")?).into_owned();
        let stashes = stashes
            .lines()
            .rev()
            .filter_map(|line| object_id(line.split(' ').nth(1)?));
        for (index, id) in stashes.enumerate() {
            named.insert(
                format!("refs/heads/ramekin/{}/stash-{index}", copy.id()),
                id,
            );
        }
        let head = String::from_utf8_lossy(&read("HEAD")?).into_owned();
        let branch = head.strip_prefix("ref:").map(|name| name.trim().to_owned());
        Ok(Self {
            head: branch
                .as_ref()
                .map_or_else(|| object_id(&head), |it| named.get(it).cloned()),
            branch,
            named,
        })
    }

    /// What is new or points elsewhere, [`HEAD`] included.
    pub fn moved_since(&self, start: &Self) -> Named {
        let mut moved = self.named.clone();
        moved.retain(|name, id| start.named.get(name) != Some(id));
        if self.head != start.head {
            moved.extend(self.head.clone().map(|id| (HEAD.into(), id)));
        }
        moved
    }
}

fn is_carried(name: &str) -> bool {
    name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
}

fn object_id(text: &str) -> Option<String> {
    let id = text.trim();
    (matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| id.into())
}

/// Lines of `ID NAME`.
fn pairs(listing: &[u8]) -> Named {
    let listing = String::from_utf8_lossy(listing);
    let pairs = listing.lines().filter_map(|line| line.split_once(' '));
    pairs
        .filter_map(|(id, name)| Some((name.into(), object_id(id)?)))
        .collect()
}

fn read_loose(folder: &Folder, prefix: &Path, named: &mut Named) -> Result<()> {
    for name in folder.names()? {
        let path = prefix.join(&name);
        if let Ok(child) = folder.child(&name) {
            if path.iter().count() < MAX_DEPTH {
                read_loose(&child, &path, named)?;
            }
        } else if let Ok(contents) = folder.read(&name, 1024)
            && path.extension() != Some(OsStr::new("lock"))
            && let Some(id) = object_id(&String::from_utf8_lossy(&contents))
        {
            named.insert(path.to_string_lossy().into_owned(), id);
        }
    }
    Ok(())
}
