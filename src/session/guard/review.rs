//! Undoing what would steer the host's git, and keeping it for the user to look at.

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

use crate::{
    error::{Kind, Result},
    host::Host,
    store::{self, Store},
    text,
    workspace::{
        Repository, Workspace,
        git::Git,
        git_config::Entry,
        paths::{self, SMALL_FILE},
        place::Place,
    },
};

/// Beyond this, an agent is only trying to fill the disk.
const MAX_KEPT: usize = 200;

pub struct Review {
    pub workspace: Workspace,
    pub git: Option<Git>,
    directory: PathBuf,
    /// `directory`, as the user would write it.
    shown: String,
    kept: usize,
}

impl Review {
    pub fn new(
        host: &Host,
        store: &Store,
        workspace: &Workspace,
        git: Option<Git>,
        session: &str,
    ) -> Self {
        let directory = store
            .workspace(&workspace.root)
            .join("review")
            .join(session);
        Self {
            workspace: workspace.clone(),
            git,
            shown: host.abbreviate(&directory),
            directory,
            kept: 0,
        }
    }

    /// Takes away whatever is at `path`. Returns a message.
    pub fn remove(&mut self, path: &Path) -> Result<String> {
        let place = Place::at(path)?;
        // Renaming comes first because it works on anything, and on a full disk.
        let aside = Place::at(&path.with_file_name(place.spare_name()?))?;
        place.folder.rename(&place.name, &aside)?;
        let kept = match aside
            .read(SMALL_FILE)
            .map(|contents| self.keep(path, &contents))
        {
            Ok(Ok(kept)) => {
                aside.folder.remove_file(&aside.name)?;
                kept
            }
            _ => self.workspace.show(&path.with_file_name(aside.name)),
        };
        Ok(format!(
            "took away {}, which would have steered git on this machine; it is kept as {kept}",
            self.workspace.show(path)
        ))
    }

    /// Undoes the steering settings that the config file `path` has gained since it held `before`,
    /// and no others. Returns a message if there were any, and the contents that passed.
    pub fn undo_settings(
        &mut self,
        path: &Path,
        before: &[u8],
    ) -> Result<(Option<String>, Vec<u8>)> {
        let place = Place::at(path)?;
        let old = self.parse(before).unwrap_or_default();
        let read = place.read(SMALL_FILE).ok();
        let Some((contents, new)) = read.and_then(|it| self.parse(&it).ok().map(|new| (it, new)))
        else {
            let message = self.remove(path)?;
            place.replace(before)?;
            return Ok((Some(message), before.into()));
        };
        let known: HashSet<_> = old.iter().collect();
        let own_checkout = |entry: &Entry| {
            let git_dir = path.parent().unwrap_or(path);
            entry.key == "core.worktree"
                && Repository::git_dir_of(&git_dir.join(&entry.value))
                    .is_some_and(|it| it == git_dir)
        };
        let safe = |entry: &Entry| known.contains(entry) || !entry.steers() || own_checkout(entry);
        let mut keys: Vec<_> = new
            .iter()
            .filter(|entry| !safe(entry))
            .map(|entry| entry.key.as_str())
            .collect();
        keys.sort_unstable();
        keys.dedup();
        if keys.is_empty() {
            return Ok((None, contents));
        }
        let repaired = self.reset(&contents, &keys, &old).ok().filter(|repaired| {
            self.parse(repaired)
                .is_ok_and(|left| left != old && left.iter().all(safe))
        });
        let kept = self.keep(path, &contents);
        let repaired = repaired.unwrap_or_else(|| before.into());
        place.replace(&repaired)?;
        let message = format!(
            "undid {} in {}, which would have steered git on this machine; if that was you, set it \
             again from the version that is kept as {}",
            text::printable(&keys.join(", ")),
            self.workspace.show(path),
            kept?
        );
        Ok((Some(message), repaired))
    }

    /// Makes a git directory that the agent created safe for the host's git to come across.
    pub fn disarm(&mut self, git_dir: &Path) -> Result<Vec<String>> {
        let exists = |path: &Path| fs_err::symlink_metadata(path).is_ok();
        let mut messages = Vec::new();
        for config in ["config", "config.worktree"].map(|name| git_dir.join(name)) {
            if exists(&config) && !config.is_dir() {
                messages.extend(self.undo_settings(&config, b"")?.0);
            }
        }
        let hooks = git_dir.join("hooks");
        let mut unwanted = if hooks.is_symlink() {
            vec![hooks]
        } else {
            paths::children(&hooks)
        };
        unwanted.retain(|hook| hook.extension().is_none());
        if Repository::common_dir_of(git_dir).is_none() {
            unwanted.push(git_dir.join("commondir"));
        }
        for path in unwanted.iter().filter(|path| exists(path)) {
            messages.push(self.remove(path)?);
        }
        Ok(messages)
    }

    /// Makes `file` safe, a changed control of a nested repository whose config was `config`.
    pub fn repair(&mut self, file: &Path, config: &[u8]) -> Result<Vec<String>> {
        if fs_err::symlink_metadata(file).is_err() {
            return Ok(Vec::new());
        }
        if file.ends_with(".git/config") {
            return Ok(Vec::from_iter(self.undo_settings(file, config)?.0));
        }
        Ok(vec![self.remove(file)?])
    }

    pub fn parse(&self, contents: &[u8]) -> Result<Vec<Entry>> {
        self.host_git()?.parse_settings(contents)
    }

    /// `contents` with `keys` as they are in `old`. git does the editing, so that comments survive.
    fn reset(&self, contents: &[u8], keys: &[&str], old: &[Entry]) -> Result<Vec<u8>> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(contents)?;
        let git = self.host_git()?.detached().with("GIT_CONFIG", file.path());
        for key in keys.iter().take(MAX_KEPT) {
            git.run(["config", "--unset-all", "--", key])?;
            for entry in old.iter().filter(|entry| entry.key == *key) {
                git.run(["config", "--add", "--", key, &entry.value])?;
            }
        }
        Ok(fs_err::read(file.path())?)
    }

    fn host_git(&self) -> Result<&Git> {
        let missing = || Kind::Io.error("git is not on the PATH");
        self.git.as_ref().ok_or_else(missing)
    }

    /// Stores `contents` where nothing runs it, and says where.
    fn keep(&mut self, path: &Path, contents: &[u8]) -> Result<String> {
        self.kept = MAX_KEPT.min(self.kept + 1);
        let name = text::slug(&path.file_name().unwrap_or_default().to_string_lossy());
        let name = format!("{}-{name}", self.kept);
        store::write_atomic(&self.directory.join(&name), contents)?;
        Ok(format!("{}/{name}", self.shown))
    }
}
