//! Scaffolding `.ramekin/` for the stacks that a repository uses.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    maps,
    snippet::Snippet,
    stacks::{self, Stack},
    survey::Survey,
};
use crate::error::{Kind, Result};

pub const CONFIG: &str = "config.kdl";

/// Each is a mount, which every launch pays for.
const MAX_OUTPUTS: usize = 100;

const EMPTY_CONFIG: &str = r#"// No Rust, Node, Python, Go or Ruby project was found. For example:
// packages "default-jdk-headless" "maven"
// cache { target; maven "~/.m2" }
// network { allow "docs.example.com" }
"#;

#[derive(Default, Serialize)]
pub struct Scaffold {
    pub stacks: Vec<Detected>,
    pub created: Vec<PathBuf>,
    /// Files that were there already, and are left as they are.
    pub kept: Vec<Kept>,
    /// Build directories past the limit, which the container shares with the host.
    pub uncached: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Detected {
    pub name: &'static str,
    pub build: String,
}

#[derive(Serialize)]
pub struct Kept {
    pub path: PathBuf,
    /// What would have been written, if the file says something else.
    pub suggestion: Option<String>,
}

pub fn run(workspace: &Path, with_maps: bool) -> Result<Scaffold> {
    let directory = project_directory(workspace)?;
    let survey = Survey::of(workspace);
    let mut stacks = stacks::detect(&survey);
    let mut scaffold = Scaffold::default();
    for stack in &mut stacks {
        // A cache at a symlink would cover whatever that leads to.
        stack
            .outputs
            .retain(|path| !workspace.join(path).is_symlink());
        let excess = stack
            .outputs
            .split_off(stack.outputs.len().min(MAX_OUTPUTS));
        scaffold.uncached.extend(excess);
        scaffold.stacks.push(Detected {
            name: stack.name,
            build: stack.build.clone(),
        });
    }
    fs_err::create_dir_all(&directory)?;
    let has_own_config = scaffold.add(directory.join(CONFIG), config(&stacks), true)?;
    // The Dockerfile counts on the packages in the config that was meant to go with it.
    if let Some(text) = dockerfile(&stacks).filter(|_| !has_own_config) {
        scaffold.add(directory.join("Dockerfile"), text, true)?;
    }
    if with_maps {
        let layout = maps::repository(&survey, &stacks);
        scaffold.add(directory.join("REPO_MAP.md"), layout, false)?;
        scaffold.add(
            directory.join("SURFACES.md"),
            maps::surfaces(&survey),
            false,
        )?;
    }
    Ok(scaffold)
}

/// Where the project's files go. A repository could link it to any directory of the user's.
pub(super) fn project_directory(workspace: &Path) -> Result<PathBuf> {
    let directory = workspace.join(".ramekin");
    if fs_err::symlink_metadata(&directory).is_ok_and(|found| !found.is_dir()) {
        return Err(Kind::ConfigInvalid
            .error(format!("{} is not a real directory", directory.display()))
            .hint("move it aside, and run this again"));
    }
    Ok(directory)
}

impl Scaffold {
    /// Creates a file unless anything has its name, and says whether that holds something else.
    fn add(&mut self, path: PathBuf, text: String, suggest: bool) -> Result<bool> {
        let mut staged = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        staged.write_all(text.as_bytes())?;
        match staged.persist_noclobber(&path) {
            Ok(_) => self.created.push(path),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
                let found = crate::workspace::paths::read_small(&path).unwrap_or_default();
                let differs = found != text.as_bytes();
                let suggestion = (differs && suggest && text != EMPTY_CONFIG).then_some(text);
                self.kept.push(Kept { path, suggestion });
                return Ok(differs);
            }
            Err(failure) => return Err(failure.error.into()),
        }
        Ok(false)
    }
}

fn config(stacks: &[Stack]) -> String {
    if stacks.is_empty() {
        return EMPTY_CONFIG.into();
    }
    let mut config = Snippet::default();
    config.line(
        "// A cache lasts between sessions. One in the workspace stands in for that directory,",
    );
    config.line("// so that the host and the container never use each other's build output.");
    let mut seen = BTreeSet::new();
    for stack in stacks {
        config.line("");
        config.line(format!("// {}: {}", stack.name, stack.build));
        config.node("packages", &stack.packages);
        let outputs = stack.outputs.iter().map(|path| spell(path));
        let outputs: Vec<_> = outputs.filter(|path| seen.insert(path.clone())).collect();
        let outputs = outputs.iter().map(|path| (path.as_str(), None));
        let caches = stack.caches.iter().map(|(name, path)| (*name, Some(*path)));
        config.table("cache", outputs.chain(caches));
        config.table(
            "env",
            stack.env.iter().map(|(name, value)| (*name, Some(*value))),
        );
        let mut network = Snippet::default();
        network.node("allow", &stack.hosts);
        config.block("network", network);
    }
    config.text()
}

/// A path in the workspace, spelled so that config cannot take it for one in the home directory.
fn spell(path: &Path) -> String {
    let text = path.to_string_lossy();
    let prefix = if text.starts_with(['~', '$']) {
        "./"
    } else {
        ""
    };
    format!("{prefix}{text}")
}

fn dockerfile(stacks: &[Stack]) -> Option<String> {
    let installs = stacks.iter().flat_map(|stack| &stack.installs);
    let steps: Vec<_> = installs.map(|command| format!("RUN {command}\n")).collect();
    (!steps.is_empty()).then(|| format!("FROM ramekin-agent\n{}", steps.concat()))
}
