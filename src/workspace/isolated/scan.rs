//! Comparing a copy's files with its snapshot.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Change, Copy, snapshot::Snapshot, version::Version};
use crate::{
    error::{Kind, Result},
    host::Host,
    workspace::{
        controls::{Control, Controls},
        git::Git,
        git_config,
        paths::{self, SMALL_FILE},
        place::Folder,
    },
};

const MAX_DEPTH: usize = 128;

/// The start of the name of the directory in which `apply` stages files.
pub const STAGING: &str = ".ramekin-apply-";

/// How much a scan looks for.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Extent {
    /// Only whether anything changed. What is found is not fit to apply.
    Glance,
    Changes,
    /// The new files that git ignores too.
    WithIgnored,
}

#[derive(Default)]
pub struct Found {
    /// Parents come before what is in them.
    pub changes: Vec<Change>,
    /// What is new or changed and is not applied: ignored files, repositories, git's config.
    pub left_behind: Vec<PathBuf>,
    /// The paths that git or ramekin obey on the host.
    pub controls: Vec<PathBuf>,
}

/// Whether some file system would take `name` for `.git` or `.jj`, or it is no name for a file.
pub fn is_reserved(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    if bytes.first().is_some_and(u8::is_ascii_alphanumeric) {
        return name.eq_ignore_ascii_case("git~1");
    }
    // HFS+ skips these, and FAT drops dots and spaces at the end.
    let invisible = |it: char| matches!(it, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let seen = name
        .to_string_lossy()
        .replace(invisible, "")
        .to_ascii_lowercase();
    matches!(seen.trim_end_matches(['.', ' ']), ".git" | ".jj")
        || seen == ".."
        || seen.starts_with(STAGING)
}

/// Compares the tree with its snapshot. The `committed` paths count even if git would ignore them.
pub fn scan(
    copy: &Copy,
    host: &Host,
    snapshot: &Snapshot,
    committed: &[PathBuf],
    extent: Extent,
) -> Result<Found> {
    let workspace = copy.workspace();
    let settings = Git::find(host, workspace).map_or(Ok(Vec::new()), |git| git.settings())?;
    let controls = Controls::find(host, workspace, &settings);
    let relative = |path: &PathBuf| {
        Some(
            paths::resolve(path)
                .strip_prefix(&workspace.root)
                .ok()?
                .to_owned(),
        )
    };
    let configs = controls
        .read_only
        .iter()
        .filter(|(_, kind)| *kind == Control::GitConfig);
    let entries = snapshot.entries.iter().enumerate();
    let tree = Folder::open(&copy.tree())?;
    let mut scanner = Scanner {
        copy,
        snapshot,
        untouched: snapshot.untouched(&tree),
        unvisited: entries
            .map(|(index, (name, _))| (name.path(), index))
            .collect(),
        committed: committed.iter().flat_map(|path| path.ancestors()).collect(),
        withheld: configs
            .map(|(path, _)| path)
            .chain(&controls.git_dirs)
            .filter_map(relative)
            .collect(),
        rules: Vec::new(),
        extent,
        found: Found {
            controls: controls
                .read_only
                .iter()
                .filter_map(|(path, _)| relative(path))
                .collect(),
            ..Found::default()
        },
    };
    if let Some(repository) = &workspace.repository {
        let local =
            paths::read_small(&repository.common_dir.join("info/exclude")).unwrap_or_default();
        let patterns = [
            git_config::user_ignores(host, &settings).into_bytes(),
            local,
        ]
        .join(&b'\n');
        scanner.rules.push(rules(Path::new(""), &patterns));
    }
    scanner.visit(&tree, Path::new(""), false)?;
    for (path, index) in std::mem::take(&mut scanner.unvisited) {
        if scanner.has_seen_enough() {
            break;
        }
        scanner.record(path.into(), Some(index), None, false)?;
    }
    let mut found = scanner.found;
    found.changes.sort_by(|a, b| a.path.cmp(&b.path));
    found.left_behind.sort();
    Ok(found)
}

struct Scanner<'a> {
    copy: &'a Copy,
    snapshot: &'a Snapshot,
    /// By index in the snapshot.
    untouched: Vec<bool>,
    unvisited: HashMap<&'a Path, usize>,
    committed: HashSet<&'a Path>,
    /// git's own files, where they lie in the work tree.
    withheld: Vec<PathBuf>,
    /// Outermost first. Outside a repository there are none.
    rules: Vec<Gitignore>,
    extent: Extent,
    found: Found,
}

impl Scanner<'_> {
    fn visit(&mut self, folder: &Folder, at: &Path, all_ignored: bool) -> Result<()> {
        if at.iter().count() > MAX_DEPTH {
            return Err(Kind::Io
                .error(format!(
                    "{} is more than {MAX_DEPTH} directories deep",
                    folder.path().display()
                ))
                .hint("remove that directory, then try again"));
        }
        let outer_rules = self.rules.len();
        if outer_rules > 0
            && let Ok(patterns) = folder.read(OsStr::new(".gitignore"), SMALL_FILE)
        {
            self.rules.push(rules(at, &patterns));
        }
        for name in folder.names()? {
            if self.has_seen_enough() {
                break;
            }
            let path = at.join(&name);
            let own_git_dir = outer_rules > 0 && path == Path::new(".git");
            if own_git_dir || self.copy.record.masks.contains(&path) {
                continue;
            }
            if is_reserved(&name) {
                self.found.left_behind.push(path);
                continue;
            }
            let origin = self.unvisited.remove(path.as_path());
            if origin.is_some_and(|index| self.untouched[index]) {
                continue;
            }
            let Some(found) = folder.metadata(&name)? else {
                self.record(path, origin, None, false)?;
                continue;
            };
            let known = origin.is_some() || self.committed.contains(path.as_path());
            let ignored =
                (found.is_dir() || !known) && (all_ignored || self.ignores(&path, found.is_dir()));
            if ignored && !known && self.extent != Extent::WithIgnored {
                let empty = folder
                    .child(&name)
                    .and_then(|it| it.names())
                    .is_ok_and(|it| it.is_empty());
                self.found.left_behind.extend((!empty).then_some(path));
                continue;
            }
            let counts = (self.found.changes.len(), self.found.left_behind.len());
            if found.is_dir() {
                self.visit(&folder.child(&name)?, &path, ignored)?;
            }
            // A new directory is no change if all that it holds is left behind.
            if origin.is_some()
                || self.found.changes.len() > counts.0
                || self.found.left_behind.len() == counts.1
            {
                let after = if self.extent == Extent::Glance && origin.is_none() && found.is_file()
                {
                    // A new file may be huge, and is a change whatever it holds.
                    Some(Version::Special)
                } else {
                    Some(Version::read(folder, &name, &found)?).filter(|it| *it != Version::Special)
                };
                self.record(path, origin, after, ignored && !known)?;
            }
        }
        self.rules.truncate(outer_rules);
        Ok(())
    }

    fn has_seen_enough(&self) -> bool {
        self.extent == Extent::Glance && !self.found.changes.is_empty()
    }

    fn ignores(&self, path: &Path, directory: bool) -> bool {
        let mut verdicts = self
            .rules
            .iter()
            .rev()
            .map(|it| it.matched(Path::new("/").join(path), directory));
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    fn record(
        &mut self,
        path: PathBuf,
        origin: Option<usize>,
        after: Option<Version>,
        ignored: bool,
    ) -> Result<()> {
        let before = origin
            .map(|index| self.snapshot.version(&self.snapshot.entries[index].1))
            .transpose()?;
        if before == after {
            return Ok(());
        }
        // Case is ignored, as macOS ignores it. A symlink on the way to a file is as good as the file.
        let folded = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
        let is_link = matches!(after, Some(Version::Link(_)));
        let reaches = |it: PathBuf| {
            folded(&path).starts_with(&it) || (is_link && it.starts_with(folded(&path)))
        };
        if self.withheld.iter().map(|it| folded(it)).any(reaches) {
            self.found.left_behind.push(path);
        } else {
            self.found.changes.push(Change {
                path,
                before,
                after,
                origin,
                ignored,
            });
        }
        Ok(())
    }
}

/// The `patterns` of an ignore file in `directory`. git skips those that it cannot read, too.
fn rules(directory: &Path, patterns: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(Path::new("/").join(directory));
    for pattern in String::from_utf8_lossy(patterns)
        .trim_start_matches('\u{feff}')
        .lines()
    {
        let _ = builder.add_line(None, pattern);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
