//! Making a session's commits again on a branch that has moved, without touching a work tree.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use super::{merge, objects::Quarantine};
use crate::{
    error::Result,
    workspace::{
        git::{Git, fields, line},
        paths,
    },
};

/// A file in a tree or an index.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Blob {
    pub mode: String,
    pub id: String,
}

pub type Blobs = BTreeMap<PathBuf, Blob>;

pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

/// The files that differ between two commits. `None` stands for no files.
pub fn differences(git: &Git, from: Option<&str>, to: &str) -> Result<Vec<Difference>> {
    let from = match from {
        Some(from) => from.into(),
        None => line(&git.feed(["hash-object", "-t", "tree", "--stdin"], b"")?),
    };
    let raw = git.run([
        "diff-tree",
        "-r",
        "-z",
        "--no-renames",
        "--ignore-submodules=none",
        &from,
        to,
    ])?;
    let raw: Vec<_> = fields(&raw).collect();
    let differences = raw.chunks_exact(2).filter_map(|pair| {
        let header = line(pair[0].strip_prefix(b":")?);
        let [old_mode, new_mode, old, new, _] = *header.split(' ').collect::<Vec<_>>() else {
            return None;
        };
        let blob = |mode: &str, id: &str| {
            (mode != "000000").then(|| Blob {
                mode: mode.into(),
                id: id.into(),
            })
        };
        Some(Difference {
            path: paths::from_bytes(pair[1]).into(),
            before: blob(old_mode, old),
            after: blob(new_mode, new),
        })
    });
    Ok(differences.collect())
}

/// What is in the index.
pub fn staged(git: &Git) -> Result<Blobs> {
    let listing = git.run(["ls-files", "--stage", "-z"])?;
    let entries = fields(&listing).filter_map(|entry| {
        let (header, name) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
        let header = line(header);
        let mut words = header.split(' ').map(String::from);
        let blob = Blob {
            mode: words.next()?,
            id: words.next()?,
        };
        Some((paths::from_bytes(&name[1..]).into(), blob))
    });
    Ok(entries.collect())
}

/// Makes the index agree with the `after` of each difference.
pub fn stage(git: &Git, differences: &[Difference]) -> Result<()> {
    let mut input = Vec::new();
    // Removals come first, since a directory may take a removed file's name.
    for removals in [true, false] {
        for difference in differences
            .iter()
            .filter(|it| it.after.is_none() == removals)
        {
            if let Some(Blob { mode, id }) =
                difference.after.as_ref().or(difference.before.as_ref())
            {
                let mode = if removals { "0" } else { mode };
                input.extend(format!("{mode} {id}\t").bytes());
                input.extend(paths::to_bytes(&difference.path));
                input.push(0);
            }
        }
    }
    git.update_index(&["-z", "--index-info"], &input)
}

/// Repeats `commits`, oldest first and each with its parents, on `onto`. Gives the new tip, or the
/// file that stood in the way.
pub fn onto(
    quarantine: &Quarantine,
    onto: &str,
    commits: &[Vec<String>],
) -> Result<Result<String, PathBuf>> {
    let git = quarantine
        .git
        .with("GIT_INDEX_FILE", quarantine.scratch().join("index"));
    git.run(["read-tree", onto])?;
    let mut files = staged(&git)?;
    let mut tip = onto.to_owned();
    for family in commits {
        let Some((commit, parents)) = family.split_first() else {
            continue;
        };
        let mut merged = differences(&git, parents.first().map(String::as_str), commit)?;
        for difference in &mut merged {
            let ours = files.remove(&difference.path);
            let Some(result) = merge_blob(&git, difference, ours.as_ref())? else {
                return Ok(Err(difference.path.clone()));
            };
            files.extend(result.clone().map(|blob| (difference.path.clone(), blob)));
            (difference.before, difference.after) = (ours, result);
        }
        if let Some(clash) = merged.iter().find(|it| clashes(&files, &it.path)) {
            return Ok(Err(clash.path.clone()));
        }
        stage(&git, &merged)?;
        let tree = line(&git.run(["write-tree"])?);
        let parents = std::iter::once(&tip).chain(parents.iter().skip(1));
        let object = rewrite(&git.run(["cat-file", "commit", commit])?, &tree, parents);
        tip = line(&git.feed(["hash-object", "-t", "commit", "-w", "--stdin"], &object)?);
    }
    Ok(Ok(tip))
}

/// What the file becomes, or `None` for a conflict.
#[expect(clippy::option_option, reason = "a file may also become nothing")]
fn merge_blob(
    git: &Git,
    difference: &Difference,
    ours: Option<&Blob>,
) -> Result<Option<Option<Blob>>> {
    let (base, theirs) = (difference.before.as_ref(), difference.after.as_ref());
    if let Some(side) = merge::pick(&base, &ours, &theirs) {
        return Ok(Some(side.cloned()));
    }
    let regular = |blob: &&Blob| blob.mode.starts_with("100");
    let [Some(base), Some(ours), Some(theirs)] = [base, ours, theirs].map(|it| it.filter(regular))
    else {
        return Ok(None);
    };
    let id = if let Some(id) = merge::pick(&base.id, &ours.id, &theirs.id) {
        id.clone()
    } else {
        let read = |blob: &Blob| git.run(["cat-file", "blob", &blob.id]);
        match merge::text(&read(base)?, &read(ours)?, &read(theirs)?) {
            Some(merged) if merged.clean => {
                line(&git.feed(["hash-object", "-w", "--stdin"], &merged.text)?)
            }
            _ => return Ok(None),
        }
    };
    let mode = merge::pick(&base.mode, &ours.mode, &theirs.mode).cloned();
    Ok(mode.map(|mode| Some(Blob { mode, id })))
}

/// Whether `path` is a file in a file, or both a file and a directory.
fn clashes(files: &Blobs, path: &Path) -> bool {
    let mut after = files.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
    files.contains_key(path)
        && (path
            .ancestors()
            .skip(1)
            .any(|parent| files.contains_key(parent))
            || after.next().is_some_and(|(next, _)| next.starts_with(path)))
}

/// A commit object with another tree and parents. Its signature would no longer hold, and goes.
fn rewrite<'a>(commit: &[u8], tree: &str, parents: impl Iterator<Item = &'a String>) -> Vec<u8> {
    let mut object = format!("tree {tree}\n").into_bytes();
    for parent in parents {
        object.extend(format!("parent {parent}\n").bytes());
    }
    let mut lines = commit.split_inclusive(|byte| *byte == b'\n');
    for header in lines.by_ref().take_while(|line| *line != b"\n") {
        if ["author ", "committer ", "encoding "]
            .iter()
            .any(|kept| header.starts_with(kept.as_bytes()))
        {
            object.extend(header);
        }
    }
    object.push(b'\n');
    object.extend(lines.flatten());
    object
}
