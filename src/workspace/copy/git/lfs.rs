//! The large files that git-lfs keeps beside git's objects.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{directory::GitDir, history::read_blobs};
use crate::{
    error::Result,
    store::optional,
    text::contents_digest,
    workspace::{
        copy::{
            contents::{copy_out, with_directory},
            version::parse_id,
        },
        git::Git,
        paths,
    },
};

/// The limit in git-lfs's specification.
const MAX_POINTER: u64 = 1024;

/// The digests that the pointer files among the listed objects name.
pub fn pointers(git: &Git, listing: &[u8]) -> Result<BTreeSet<String>> {
    let ids = listing
        .lines()
        .filter_map(|row| parse_id(row.split_str(" ").next()?));
    let blobs = read_blobs(git, &ids.collect(), MAX_POINTER)?;
    let digest = |text: &Vec<u8>| {
        let mut rows = text.strip_prefix(b"version https://")?.lines();
        let digest = rows.find_map(|row| row.strip_prefix(b"oid sha256:"))?;
        let is_digest = digest.len() == 64 && digest.iter().all(u8::is_ascii_hexdigit);
        is_digest.then(|| digest.to_str_lossy().into_owned())
    };
    Ok(blobs.values().filter_map(digest).collect())
}

fn place(objects: &Path, digest: &str) -> PathBuf {
    objects.join(&digest[..2]).join(&digest[2..4]).join(digest)
}

/// Puts those that the host has in `objects`, where git-lfs inside finds them beside the borrowed
/// git objects.
pub fn lend(host: &Path, objects: &Path, digests: &BTreeSet<String>) -> io::Result<()> {
    for digest in digests {
        let (from, to) = (place(host, digest), place(objects, digest));
        let is_file = || fs_err::symlink_metadata(&from).is_ok_and(|it| it.is_file());
        if !to.exists() && is_file() {
            // The store may be on another file system.
            with_directory(&to, || {
                fs_err::hard_link(&from, &to).or_else(|_| fs_err::copy(&from, &to).map(drop))
            })?;
        }
    }
    Ok(())
}

/// Removes all from `objects` but the `wanted`.
pub fn retain(objects: &Path, wanted: &BTreeSet<String>) -> io::Result<()> {
    let files = walkdir::WalkDir::new(objects)
        .min_depth(3)
        .into_iter()
        .flatten();
    let mut unwanted = files.filter(|it| !wanted.contains(&*it.file_name().to_string_lossy()));
    unwanted.try_for_each(|file| fs_err::remove_file(file.path()))
}

/// Gives the host those that the copy has, if their contents are what their names say.
pub fn take(copy: &GitDir, host: &Path, digests: &BTreeSet<String>) -> io::Result<()> {
    for digest in digests.iter().filter(|it| !place(host, it).exists()) {
        let from = copy.at(paths::to_bytes(&place("lfs/objects".as_ref(), digest)));
        let unchecked = host.with_file_name("tmp").join(digest);
        if optional(copy_out(&*copy.tree, &from, &unchecked))?.is_none() {
            continue;
        }
        let to = place(host, digest);
        if contents_digest(fs_err::File::open(&unchecked)?)? == *digest {
            with_directory(&to, || fs_err::rename(&unchecked, &to))?;
        } else {
            fs_err::remove_file(unchecked)?;
        }
    }
    Ok(())
}
