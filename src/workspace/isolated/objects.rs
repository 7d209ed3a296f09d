//! Bringing a copy's git objects to where the host's git can trust them.
//!
//! Object files are only as honest as whoever wrote them. They are copied out of the agent's reach,
//! and those that are wanted pass through `index-pack --strict`, which names each by its real
//! contents and refuses broken links and paths such as `.git` and `..`.

use std::{
    ffi::OsStr,
    io::{self, Seek},
    path::Path,
    process::Stdio,
};

use tempfile::TempDir;

use super::Copy;
use crate::{
    error::Result,
    store::optional,
    workspace::{
        Repository,
        git::{Git, input_file},
        paths,
        place::Folder,
    },
};

/// Verified objects that the real repository does not have yet.
pub struct Quarantine {
    /// Sees the real repository and these objects, and writes new objects here.
    pub git: Git,
    directory: TempDir,
}

impl Quarantine {
    /// Takes in all that `tips` lead to.
    pub fn admit(copy: &Copy, git: &Git, repository: &Repository, tips: &[&str]) -> Result<Self> {
        let directory = tempfile::tempdir_in(&copy.directory)?;
        let overlay = |name: &str| -> Result<_> {
            let objects = directory.path().join(name);
            fs_err::create_dir_all(objects.join("info"))?;
            fs_err::create_dir(objects.join("pack"))?;
            let real = repository.common_dir.join("objects");
            fs_err::write(objects.join("info/alternates"), paths::to_bytes(&real))?;
            Ok(git.with("GIT_OBJECT_DIRECTORY", objects))
        };
        let (raw, verified) = (overlay("raw")?, overlay("verified")?);
        if let Some(objects) = optional(Folder::open(&copy.tree().join(".git/objects")))? {
            collect(&objects, &raw, &directory.path().join("raw"))?;
        }
        transfer(&raw, &verified, tips, directory.path())?;
        // A tip that was filed under a false name has not arrived.
        missing_from_host(&verified, tips)?;
        Ok(Self {
            git: verified,
            directory,
        })
    }

    /// Adds all that `tips` lead to to the real repository.
    pub fn release(&self, real: &Git, tips: &[&str]) -> Result<()> {
        transfer(&self.git, real, tips, self.directory.path())
    }

    pub fn scratch(&self) -> &Path {
        self.directory.path()
    }
}

fn collect(objects: &Folder, raw: &Git, destination: &Path) -> Result<()> {
    let is_hex = |name: &OsStr| name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    for group in objects.names()? {
        let Ok(folder) = objects.child(&group) else {
            continue;
        };
        for name in folder.names()? {
            let Ok((file, _)) = folder.file(&name) else {
                continue;
            };
            if group == "pack" && Path::new(&name).extension().is_some_and(|it| it == "pack") {
                // A damaged pack matters only if something is then missing, which the transfer finds.
                let _ = raw.pipe(
                    ["index-pack", "--stdin"],
                    file.into_std().into(),
                    Stdio::null(),
                );
            } else if is_hex(&group) && is_hex(&name) {
                fs_err::create_dir_all(destination.join(&group))?;
                let mut target = fs_err::File::create(destination.join(&group).join(&name))?;
                io::copy(&mut file.into_std(), &mut target)?;
            }
        }
    }
    Ok(())
}

/// The objects that `tips` lead to and the real repository's refs do not.
fn missing_from_host(git: &Git, tips: &[&str]) -> Result<Vec<u8>> {
    let arguments = ["rev-list", "--objects", "--stdin", "--not", "--all"];
    git.feed(arguments, (tips.join("\n") + "\n").as_bytes())
}

fn transfer(from: &Git, to: &Git, tips: &[&str], scratch: &Path) -> Result<()> {
    let wanted = missing_from_host(from, tips)?;
    if wanted.is_empty() {
        return Ok(());
    }
    let mut pack = tempfile::tempfile_in(scratch)?;
    let arguments = ["pack-objects", "--quiet", "--stdout"];
    from.pipe(arguments, input_file(&wanted)?, pack.try_clone()?.into())?;
    pack.rewind()?;
    to.pipe(
        ["index-pack", "--strict", "--stdin"],
        pack.into(),
        Stdio::null(),
    )?;
    Ok(())
}
