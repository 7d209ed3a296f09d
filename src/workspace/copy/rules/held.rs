//! The paths that the host acts on with no further consent, so that a change to one must wait.

use std::{collections::BTreeSet, path::PathBuf};

use crate::workspace::{
    copy::{Original, RelPath},
    names, paths,
};

/// In any directory, with all that is below them. Each one is an interruption, so tools that ask
/// before they run a changed file, as direnv and mise do, are not here.
const NAMES: [&str; 24] = [
    ".ramekin",
    // Hook managers.
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
    // Editors' tasks, and settings that name programs.
    ".vscode/tasks.json",
    ".vscode/settings.json",
    ".vscode/mcp.json",
    ".zed",
    ".idea",
    // Agents' hooks and servers.
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".pi/settings.json",
    ".pi/extensions",
    ".opencode/plugins",
    ".opencode/tools",
    "opencode.json",
    "opencode.jsonc",
];

/// The hooks that run on a developer's machine, for a `core.hooksPath` that is the root itself.
const HOOK_STARTS: [&str; 7] = [
    "pre-",
    "post-",
    "prepare-commit-msg",
    "commit-msg",
    "applypatch-msg",
    "reference-transaction",
    "fsmonitor-watchman",
];

/// Paths are [folded](RelPath::folded).
#[derive(Clone, Default)]
pub struct HeldPaths {
    paths: BTreeSet<String>,
    hooks_in_root: bool,
}

impl HeldPaths {
    /// `named` are the paths that config and git's settings lead to. Whatever a symlink among these
    /// or the usual names leads to is held as well.
    pub fn find(original: &Original, named: &[PathBuf], hooks: &[PathBuf]) -> Self {
        let usual = NAMES.iter().map(|name| original.root.join(name));
        let mut all: Vec<_> = usual.chain(named.iter().cloned()).collect();
        for dir in hooks {
            let links = paths::children(dir).into_iter();
            all.extend(links.filter(|hook| hook.is_symlink()).chain([dir.clone()]));
        }
        let mut held = Self::default();
        for path in all {
            let (end, links) = paths::trace(&path);
            held.hooks_in_root |= end == original.root && hooks.contains(&path);
            let inside = links
                .iter()
                .chain([&end])
                .filter_map(|it| original.relative(it));
            (held.paths).extend(inside.filter(|it| !it.is_root()).map(|it| it.folded()));
        }
        held
    }

    /// For a file or a symlink, which could also stand in for a directory on the way to a held path.
    pub fn includes(&self, path: &RelPath) -> bool {
        let path = path.folded();
        let overlaps =
            |held: &str, path: &str| names::covers(held, path) || names::covers(path, held);
        let starts = path.match_indices('/').map(|(at, _)| at + 1).chain([0]);
        let mut tails = starts.map(|at| &path[at..]);
        tails.any(|tail| NAMES.iter().any(|name| overlaps(name, tail)))
            || path.split('/').any(names::is_lefthook)
            || path.ends_with(".code-workspace")
            || self.paths.iter().any(|held| overlaps(held, &path))
            || (self.hooks_in_root && HOOK_STARTS.iter().any(|it| path.starts_with(it)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_host_runs_is_held_in_any_spelling_and_source_is_not() {
        let held = HeldPaths::default();
        for path in [
            ".HUSKY/pre-commit",
            "web/.vscode/tasks.json",
            ".claude",
            ".config/lefthook-local.toml",
            "a.code-workspace",
        ] {
            assert!(held.includes(&path.into()), "{path}");
        }
        for path in [
            "src/husky.rs",
            ".vscode/extensions.json",
            ".claude/skills/a/SKILL.md",
        ] {
            assert!(!held.includes(&path.into()), "{path}");
        }
    }
}
