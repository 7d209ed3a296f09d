//! The files of a repository, as far as `init` needs to know them. Nothing in it is run.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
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
        let mut survey = Self {
            root: root.into(),
            files: Vec::new(),
        };
        survey.collect(Path::new(""), &mut Vec::new());
        survey
    }

    /// Adds the files below `directory`. `rules` holds the ignore file of each directory above it.
    /// They are read here because the `ignore` crate would follow a link to `/dev/zero`.
    fn collect(&mut self, directory: &Path, rules: &mut Vec<Gitignore>) {
        let absolute = self.root.join(directory);
        let mut own = GitignoreBuilder::new(&absolute);
        let text = self.text(&directory.join(".gitignore"));
        for line in text.trim_start_matches('\u{feff}').lines() {
            // git too passes over a pattern that it cannot read.
            let _ = own.add_line(None, line);
        }
        rules.push(own.build().unwrap_or_else(|_| Gitignore::empty()));
        for path in paths::children(&absolute) {
            let name = path.file_name().and_then(|name| name.to_str());
            let (Some(name), Ok(found)) = (name, fs_err::symlink_metadata(&path)) else {
                continue;
            };
            let mut verdicts = rules
                .iter()
                .rev()
                .map(|rules| rules.matched(&path, found.is_dir()));
            let is_ignored = verdicts
                .find(|verdict| !verdict.is_none())
                .is_some_and(|verdict| verdict.is_ignore());
            if is_ignored || FOREIGN.contains(&name) || self.files.len() >= MAX_FILES {
                continue;
            }
            if found.is_file() {
                self.files.push(directory.join(name));
            } else if found.is_dir() && rules.len() < MAX_DEPTH {
                self.collect(&directory.join(name), rules);
            }
        }
        rules.pop();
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
