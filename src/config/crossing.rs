//! The values of `files` and `share`: how a session gets the workspace, and which paths cross.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Kind, Result},
    text,
};

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileMode {
    /// A copy, kept in step with the workspace.
    #[default]
    Live,
    /// A copy, whose changes wait for `apply`.
    Isolated,
    /// The real directory.
    Direct,
}

impl FileMode {
    const ALL: [Self; 3] = [Self::Live, Self::Isolated, Self::Direct];

    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Isolated => "isolated",
            Self::Direct => "direct",
        }
    }

    /// Whether the container mounts a copy in place of the workspace.
    pub fn uses_copy(self) -> bool {
        self != Self::Direct
    }
}

impl FromStr for FileMode {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let unknown = || {
            let hint = text::suggestion(typed, Self::ALL.map(Self::name));
            Kind::ConfigInvalid
                .error(format!("`{typed}` is not a mode for `files`"))
                .hint(
                    hint.unwrap_or_else(|| "the modes are `live`, `isolated` and `direct`".into()),
                )
        };
        let known = Self::ALL.into_iter().find(|mode| mode.name() == typed);
        known.ok_or_else(unknown)
    }
}

impl fmt::Display for FileMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Checks a path that is to cross although git ignores it, and returns its plain form from the
/// workspace's root: `./dist/` becomes `dist`.
pub fn share_path(typed: &str) -> Result<PathBuf> {
    let refuse = |fault: &str, hint: &str| {
        Err(Kind::ConfigInvalid
            .error(format!("`{typed}` {fault}"))
            .hint(hint))
    };
    let elsewhere = r#"give a path from the workspace's root, such as "dist"; `mounts` adds one from elsewhere"#;
    if Path::new(typed).is_absolute() || Path::new(typed).starts_with("~") {
        return refuse("is not relative to the workspace", elsewhere);
    }
    let mut path = PathBuf::new();
    for component in Path::new(typed).components() {
        match component {
            Component::Normal(name) => path.push(name),
            Component::ParentDir if !path.pop() => {
                return refuse("leads out of the workspace", elsewhere);
            }
            _ => {}
        }
    }
    if path.as_os_str().is_empty() {
        return refuse(
            "is the whole workspace",
            r#"name the paths that the agent needs; `files "direct"` gives it the real directory"#,
        );
    }
    if path.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
        return refuse(
            "is in git's own directory",
            "leave it out: commits, branches and what is staged cross already",
        );
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_path_has_one_plain_form() {
        for typed in ["a/b", "./a/b/", "a//b", "a/c/../b"] {
            assert_eq!(share_path(typed).unwrap().to_str(), Some("a/b"), "{typed}");
        }
        assert!(share_path(".github/x").is_ok());
    }

    #[test]
    fn a_shared_path_is_a_part_of_the_work_tree() {
        for (typed, fault) in [
            ("/etc", "is not relative"),
            ("~/x", "is not relative"),
            ("a/../../b", "leads out"),
            ("", "the whole workspace"),
            ("./", "the whole workspace"),
            ("a/..", "the whole workspace"),
            (".git", "git's own directory"),
            ("sub/.GIT/config", "git's own directory"),
        ] {
            let error = share_path(typed).unwrap_err();
            assert!(error.message.contains(fault), "{typed}: {error}");
        }
    }
}
