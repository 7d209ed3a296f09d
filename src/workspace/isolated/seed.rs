//! The git directory of a new copy: the real one's refs, index and settings, borrowing its objects.

use std::{
    fmt::Write,
    io,
    path::{Path, PathBuf},
};

use super::refs::Refs;
use crate::{
    error::Result,
    workspace::{
        Repository, SHARED_OBJECTS,
        git::Git,
        git_config::{self, Entry},
        masks, paths,
        place::{Folder, Place},
    },
};

/// Settings about the real git directory's layout, which the copy does not share.
const LAYOUT: &str = "core.worktree core.bare core.repositoryformatversion extensions.refstorage \
    extensions.worktreeconfig extensions.relativeworktrees";

const SETTINGS: [(&str, &str); 4] = [
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    // The files are new, with the old sizes and times.
    ("core.checkStat", "minimal"),
    ("core.trustctime", "false"),
];

/// Makes `tree/.git`, and returns the refs that it starts with.
pub fn git_dir(
    git: &Git,
    repository: &Repository,
    tree: &Path,
    masked: &[PathBuf],
) -> Result<Refs> {
    let Repository {
        git_dir,
        common_dir,
        ..
    } = repository;
    let seed = tree.join(".git");
    for directory in ["refs/heads", "objects/info", "info", "hooks"] {
        fs_err::create_dir_all(seed.join(directory))?;
    }
    fs_err::write(
        seed.join("objects/info/alternates"),
        format!("{SHARED_OBJECTS}\n"),
    )?;

    let (refs, remote) = Refs::of_host(git)?;
    let mut packed = String::new();
    for (name, id) in refs.named.iter().chain(&remote) {
        let _ = writeln!(packed, "{id} {name}");
    }
    fs_err::write(seed.join("packed-refs"), packed)?;
    let head = refs.branch.as_ref().map(|branch| format!("ref: {branch}"));
    fs_err::write(
        seed.join("HEAD"),
        head.or(refs.head.clone()).unwrap_or_default() + "\n",
    )?;

    let mut settings = Vec::new();
    for config in [common_dir.join("config"), git_dir.join("config.worktree")] {
        if let Ok(contents) = paths::read_small(&config) {
            settings.extend(git_config::for_container(&git.parse_settings(&contents)?));
        }
    }
    settings.retain(|entry| !entry.is(LAYOUT));
    settings.extend(SETTINGS.map(|(key, value)| Entry::new(key, value)));
    fs_err::write(seed.join("config"), git_config::render(&settings))?;

    let mut own = paths::children(git_dir);
    own.retain(|path| path.to_string_lossy().contains("/sharedindex."));
    own.extend(["index", "info/sparse-checkout"].map(|name| git_dir.join(name)));
    let mut shared = paths::children(&common_dir.join("hooks"));
    shared.retain(|hook| hook.extension().is_none_or(|ending| ending != "sample"));
    shared.extend(["shallow", "info/exclude", "info/attributes"].map(|name| common_dir.join(name)));
    for (from, files) in [(git_dir, own), (common_dir, shared)] {
        for file in files {
            carry(&file, &seed.join(file.strip_prefix(from).unwrap_or(&file)))?;
        }
    }

    let index = git.with("GIT_INDEX_FILE", seed.join("index"));
    masks::mark(&index, "--skip-worktree", &masks::seen_by_git(git, masked)?)?;
    Ok(refs)
}

/// Copies a file or a symlink, if there is one. It keeps its time, by which git judges an index.
fn carry(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(Place { folder, name }) = Place::at(from) else {
        return Ok(());
    };
    let target = Folder::open(to.parent().unwrap_or(to))?;
    match folder.metadata(&name)? {
        Some(found) if found.is_symlink() => target.create_link(&name, &folder.read_link(&name)?),
        Some(found) if found.is_file() => {
            let (source, found) = folder.file(&name)?;
            let mut copied = target
                .create_file(&name, super::version::mode(&found))?
                .into_std();
            io::copy(&mut source.into_std(), &mut copied)?;
            copied.set_modified(found.modified()?.into_std())
        }
        _ => Ok(()),
    }
}
