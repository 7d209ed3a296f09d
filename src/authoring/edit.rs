//! Changing config files. Text is spliced, never regenerated, so all that is not meant to change stays.

use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    config::{
        Config, Family, Layer, Paths, files, names,
        syntax::{Problems, Source, quote},
    },
    error::{Kind, Result},
    plan::Resolver,
    store::{self, Lock},
};

/// Where a new definition of the user's goes.
const USER_FILE: &str = "config.kdl";

/// One repair can uncover the next, as in `env A='b'`.
const REPAIR_PASSES: usize = 4;

/// A file that was rewritten.
pub struct Change {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

/// The config files as they are now. No other ramekin command edits them while this lives.
pub struct Editor {
    paths: Paths,
    user_file: PathBuf,
    saved: BTreeMap<PathBuf, String>,
    edited: BTreeMap<PathBuf, String>,
    /// Files that could not be read, and so must not be replaced.
    unread: Problems,
    _lock: Lock,
}

impl Editor {
    pub fn open(resolver: &Resolver) -> Result<Self> {
        let (host, workspace) = (resolver.host(), &resolver.workspace().root);
        resolver.store().create()?;
        let lock = Lock::exclusive(&resolver.store().root().join("config.lock"))?;
        let (mut saved, mut unread) = (BTreeMap::new(), Problems::default());
        for path in files::user_files(&host.config_dir())? {
            let text = unread.keep(files::read_user_file(&path));
            saved.extend(text.map(|text| (path, text)));
        }
        let text = unread.keep(files::read_project_file(workspace)).flatten();
        saved.extend(text.map(|text| (workspace.join(files::PROJECT_FILE), text)));
        Ok(Self {
            paths: Paths {
                home: host.home.clone(),
                workspace: workspace.clone(),
            },
            user_file: host.config_dir().join(USER_FILE),
            edited: saved.clone(),
            saved,
            unread,
            _lock: lock,
        })
    }

    /// The config that `layer` can build on, with the edits so far. It must have no mistakes.
    pub fn config(&self, layer: Layer) -> Result<Config> {
        self.unread.first()?;
        let (config, problems) = self.parse();
        problems.first()?;
        Ok(super::visible(&config, layer))
    }

    /// Adds the definition `text` at the end of the layer's file, and returns that file.
    pub fn define(
        &mut self,
        layer: Layer,
        family: Family,
        name: &str,
        text: &str,
    ) -> Result<PathBuf> {
        check_name(&self.config(layer)?, layer, family, name)?;
        let path = self.append(layer, text)?;
        // Lines of text that was never saved would mean nothing to the user.
        let checked = self.config(layer).and_then(|config| {
            let mistakes = super::check::definition(&config, family, name);
            mistakes.into_iter().next().map_or(Ok(()), Err)
        });
        checked.map_err(|mut error| {
            error.excerpts.clear();
            error
        })?;
        Ok(path)
    }

    /// Makes `name` the layer's default profile, and returns the file that says so.
    pub fn select(&mut self, layer: Layer, name: &str) -> Result<PathBuf> {
        let config = self.config(layer)?;
        config.inherit(Family::Profile, name).map_err(|error| {
            if self.parse().0.definition(Family::Profile, name).is_some() {
                error.hint("it depends on this project's config; select it there with `--project`")
            } else {
                error
            }
        })?;
        let mut places = config.selections().map(|value| &value.place);
        let saved = places
            .find(|place| place.origin().layer == layer)
            .and_then(|place| {
                let mut files = self.edited.iter_mut();
                let (path, text) =
                    files.find(|(path, _)| path.to_string_lossy() == **place.file())?;
                text.replace_range(place.span.clone(), &quote(name));
                Some(path.clone())
            });
        let path = match saved {
            Some(path) => path,
            None => self.append(layer, &format!("profile {}\n", quote(name)))?,
        };
        self.config(layer)?;
        Ok(path)
    }

    /// Makes the repairs that need no judgement, in every file.
    pub fn repair(&mut self) {
        for _ in 0..REPAIR_PASSES {
            let (_, problems) = self.parse();
            if problems.repairs.is_empty() {
                break;
            }
            let before = self.edited.clone();
            for (path, text) in &mut self.edited {
                *text = problems.repaired(&path.to_string_lossy(), text);
            }
            if problems.errors.is_empty() && !self.parse().1.errors.is_empty() {
                self.edited = before;
                break;
            }
        }
    }

    /// Writes the files that were edited.
    pub fn save(mut self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (path, after) in std::mem::take(&mut self.edited) {
            let before = self.saved.remove(&path).unwrap_or_default();
            if before != after {
                refuse_read_only(&path)?;
                changes.push(Change {
                    path,
                    before,
                    after,
                });
            }
        }
        for Change { path, after, .. } in &changes {
            let is_new = !path.exists();
            store::write_durable(path, after)?;
            if is_new && *path == self.project_file() {
                fs_err::set_permissions(path, PermissionsExt::from_mode(0o644))?;
            }
        }
        Ok(changes)
    }

    fn project_file(&self) -> PathBuf {
        self.paths.workspace.join(files::PROJECT_FILE)
    }

    fn parse(&self) -> (Config, Problems) {
        let (mut user, mut project) = (Vec::new(), None);
        for (path, text) in &self.edited {
            let source = |layer| Source::new(&path.to_string_lossy(), layer, text);
            if *path == self.project_file() {
                project = Some(source(Layer::Project));
            } else {
                user.push(source(Layer::User));
            }
        }
        let mut problems = Problems::default();
        let config = Config::parse(user, project, &self.paths, &mut problems);
        (config, problems)
    }

    fn append(&mut self, layer: Layer, addition: &str) -> Result<PathBuf> {
        let path = if layer == Layer::Project {
            super::init::project_directory(&self.paths.workspace)?;
            self.project_file()
        } else {
            self.user_file.clone()
        };
        let text = self.edited.entry(path.clone()).or_default();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        // The blank line also ends a last line that is a comment, or that ends in a backslash.
        while !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with(&newline.repeat(2))
        {
            text.push_str(newline);
        }
        text.push_str(&addition.replace('\n', newline));
        Ok(path)
    }
}

/// A layer may replace a lower layer's definition, but holds each name once.
pub fn check_name(config: &Config, layer: Layer, family: Family, name: &str) -> Result<()> {
    names::definition(name)?;
    let mut origins = config.definitions(family, name).map(|found| &found.origin);
    let Some(origin) = origins.find(|origin| origin.layer == layer) else {
        return Ok(());
    };
    let file = origin.file.as_deref().unwrap_or_default();
    Err(Kind::Conflict
        .error(format!("the {family} `{name}` already exists, in {file}"))
        .hint("choose another name, or edit it there"))
}

/// A rename would replace even a read-only file, which is how some dotfile managers mark their own.
pub fn refuse_read_only(path: &Path) -> Result<()> {
    if fs_err::metadata(path).is_ok_and(|found| found.permissions().readonly()) {
        return Err(Kind::Io
            .error(format!("{} is read-only", path.display()))
            .hint("make it writable, or make the change in what it is generated from"));
    }
    Ok(())
}
