//! The files that tools on the host act on without being asked to.

use std::{ffi::OsStr, path::Path};

use super::names;

/// Read by direnv, mise, git and its hook managers, editors, rustup and agents.
const FILES: [&str; 20] = [
    ".envrc",
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    ".git",
    ".gitattributes",
    ".gitmodules",
    ".lfsconfig",
    ".pre-commit-config.yaml",
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".lazy.lua",
    ".dir-locals.el",
    ".devcontainer.json",
    "rust-toolchain",
    "rust-toolchain.toml",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
];

/// Everything below these counts.
const DIRECTORIES: [&str; 17] = [
    ".ramekin",
    ".husky",
    ".githooks",
    ".direnv",
    ".cargo",
    ".vscode",
    ".idea",
    ".run",
    ".zed",
    ".helix",
    ".devcontainer",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".opencode",
    ".pi",
];

/// Whether an entry of this name counts, wherever it is. Case is ignored, as macOS ignores it.
pub fn is_named(name: &OsStr) -> bool {
    let mut known = FILES.iter().chain(&DIRECTORIES);
    known.any(|known| name.eq_ignore_ascii_case(known))
        || names::is_lefthook(&names::fold(name))
        || name.as_encoded_bytes().ends_with(b".code-workspace")
}

/// Whether `path`, which starts at the workspace's root, counts.
pub fn includes(path: &Path) -> bool {
    let mut counts = false;
    for name in path {
        // Claude Code keeps whole checkouts in `.claude/worktrees`.
        counts = is_named(name) || (counts && name != "worktrees");
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editor_and_agent_files_count_at_any_depth_and_source_does_not() {
        for path in [
            "a/b/.envrc",
            ".VSCode/tasks.json",
            "x/.claude/hooks/h.sh",
            "a.code-workspace",
        ] {
            assert!(includes(Path::new(path)), "{path}");
        }
        for path in ["src/main.rs", "envrc", ".claude/worktrees/a/src/main.rs"] {
            assert!(!includes(Path::new(path)), "{path}");
        }
    }
}
