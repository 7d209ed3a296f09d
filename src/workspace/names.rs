//! File names that mean something wherever they are, compared as a Mac's file system would.

use std::{ffi::OsStr, path::Path};

use unicode_normalization::UnicodeNormalization;

/// Where other version control systems keep their repositories.
const OTHER_REPOSITORIES: [&str; 4] = [".jj", ".hg", ".sl", ".svn"];

const TEMPLATE_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// Directories that a package manager or a build fills, and can fill again.
pub const DEPENDENCY_DIRECTORIES: [&str; 14] = [
    "node_modules",
    "bower_components",
    "target",
    ".venv",
    "venv",
    "__pycache__",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".gradle",
    ".next",
    ".turbo",
    ".terraform",
];

/// One spelling for all the names that APFS or HFS+ takes for the same: `.ENV` and `.env`, `ſ` and
/// `s`, composed and decomposed accents, and names that differ by a zero-width character.
pub fn fold(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref().to_string_lossy();
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let counts = |it: &char| !matches!(it, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let letters = name.nfd().filter(counts).flat_map(char::to_uppercase);
    letters.flat_map(char::to_lowercase).collect()
}

/// Whether `path` is `above` or lies below it. Both are [folded](fold).
pub fn covers(above: &str, path: &str) -> bool {
    let rest = path.strip_prefix(above);
    above.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `.env`, `.env.*`, `*.env` and `.envrc`, which are secret unless git tracks them.
pub fn is_secret(path: &Path) -> bool {
    let name = fold(path.file_name().unwrap_or_default());
    name == ".envrc" || name.starts_with(".env.") || name.strip_suffix(".env").is_some()
}

/// `.env.example` and the like. The user's stays out until it is tracked, but the agent may add one.
pub fn is_template(path: &Path) -> bool {
    let name = fold(path.file_name().unwrap_or_default());
    TEMPLATE_ENDINGS.iter().any(|it| name.ends_with(it))
}

/// The swap, lock and backup files of vim, Emacs, nano, Kate, gedit and JetBrains editors. One may
/// hold the text of a secret that is being edited.
pub fn is_editor_file(path: &Path) -> bool {
    let name = fold(path.file_name().unwrap_or_default());
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let hidden = name.starts_with('.');
    let edits_secret = |ending| {
        name.strip_suffix(ending)
            .is_some_and(|it| is_secret(it.as_ref()))
    };
    name.ends_with('~')
        || name.starts_with(".#")
        || name.starts_with(".goutputstream-")
        || (name.starts_with('#') && name.ends_with('#'))
        || name.ends_with("___jb_tmp___")
        || name.ends_with("___jb_old___")
        || name == "4913"
        || matches!(ending, "swp" | "swo" | "kate-swp" | "crswap" | "vsctmp")
        || (hidden && ending.len() == 3 && ending.starts_with("sw"))
        || [".bak", ".orig", ".save", ".old", ".tmp"]
            .into_iter()
            .any(edits_secret)
}

/// The config files and script directories of lefthook. `name` is [folded](fold).
pub fn is_lefthook(name: &str) -> bool {
    let (stem, ending) = name
        .trim_start_matches('.')
        .split_once('.')
        .unwrap_or((name, ""));
    match ending {
        "" => matches!(stem, ".lefthook" | ".lefthook-local"),
        "yml" | "yaml" | "toml" | "json" | "jsonc" => matches!(stem, "lefthook" | "lefthook-local"),
        _ => false,
    }
}

/// Whether git or another version control system would take this name for its own directory.
pub fn is_repository(name: &OsStr) -> bool {
    let name = fold(name);
    // NTFS drops trailing dots and spaces, has streams after a colon, and knows `.git` as `git~1`.
    let stem = name.split([':', '\\']).next().unwrap_or_default();
    let stem = stem.trim_end_matches(['.', ' ']);
    matches!(stem, ".git" | "git~1") || OTHER_REPOSITORIES.contains(&stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_in_any_case_and_at_any_depth() {
        for path in [
            ".env",
            "a/b/.ENV.local",
            "prod.env",
            ".EnvRC",
            ".e\u{200c}nv",
        ] {
            assert!(is_secret(path.as_ref()), "{path}");
        }
        for path in ["env", ".environment", "src/env.rs", ".env/x"] {
            assert!(!is_secret(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn editors_files_are_known_and_source_is_not_taken_for_one() {
        for path in [
            ".env~",
            ".env.swp",
            ".key.swn",
            "#a#",
            ".#a",
            "prod.env.bak",
        ] {
            assert!(is_editor_file(path.as_ref()), "{path}");
        }
        for path in ["a.swift", "movie.swf", "notes.bak", "#1.md"] {
            assert!(!is_editor_file(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn a_repository_is_known_in_every_spelling() {
        for name in [
            ".git",
            ".GIT",
            ".g\u{200d}it",
            ".git. ",
            "GIT~1",
            ".git::$X",
            ".jj",
        ] {
            assert!(is_repository(name.as_ref()), "{name}");
        }
        assert!(!is_repository(".github".as_ref()));
    }

    #[test]
    fn folding_follows_apfs() {
        assert_eq!(fold(".hu\u{17f}\u{212a}y"), ".husky");
        assert_eq!(fold("\u{c9}"), fold("e\u{301}"));
    }
}
