//! The files of a repository, as far as `init` needs to know them. Nothing in it is run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{config::agent::document, workspace::paths};

const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 200_000;

/// Other people's code and build output, whether or not the repository ignores it.
const FOREIGN: [&str; 9] = [
    ".git",
    ".jj",
    ".ramekin",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
    "vendor",
    "venv",
];

/// A manifest below one of these is a sample, and says nothing about how the project is built.
const SAMPLES: [&str; 6] = [
    "examples",
    "fixtures",
    "test",
    "testdata",
    "tests",
    "third_party",
];

pub struct Survey {
    pub root: PathBuf,
    /// Relative to the root, in order.
    pub files: Vec<PathBuf>,
}

impl Survey {
    pub fn of(root: &Path) -> Self {
        let walk = ignore::WalkBuilder::new(root)
            .hidden(false)
            .parents(false)
            .require_git(false)
            .max_depth(Some(MAX_DEPTH))
            .filter_entry(|entry| !FOREIGN.iter().any(|name| entry.file_name() == *name))
            .build();
        let mut files: Vec<PathBuf> = walk
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.into()))
            .take(MAX_FILES)
            .collect();
        files.sort();
        Self {
            root: root.into(),
            files,
        }
    }

    /// The project's own files with this name.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Path> {
        let is_sample = |path: &Path| {
            path.iter()
                .any(|part| SAMPLES.iter().any(|name| part == *name))
        };
        let files = self.files.iter().map(PathBuf::as_path);
        files.filter(move |path| path.ends_with(name) && !is_sample(path))
    }

    pub fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// A file that cannot be read says nothing.
    pub fn text(&self, path: &Path) -> String {
        let bytes = paths::read_small(&self.root.join(path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The settings in a JSON or TOML file.
    pub fn document(&self, path: &Path) -> Value {
        document::parse(path, self.text(path).as_bytes()).unwrap_or_default()
    }

    /// Whether a file with one of these names holds `text`.
    pub fn mentions(&self, names: &[&str], text: &str) -> bool {
        let mut files = names.iter().flat_map(|name| self.named(name));
        files.any(|path| self.text(path).contains(text))
    }
}
