//! Files that the next launch would mask by default, and that appear while a session runs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    error::{Kind, Result},
    plan::{MountKind, Plan},
    workspace::{masks, paths},
};

/// The endings of files that are meant to be shared.
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

pub struct Newcomers {
    pub root: PathBuf,
    /// Whether one stops the session as a lost mask does. Nothing tells the agent's files from the
    /// user's, so that takes someone to ask, or a root that the agent cannot write.
    pub are_alarming: bool,
    known: BTreeSet<PathBuf>,
}

impl Newcomers {
    /// `None` if the session does not see the real workspace.
    pub fn watch(plan: &Plan, can_ask: bool) -> Result<Option<Self>> {
        if plan.isolated.is_some() {
            return Ok(None);
        }
        let root = &plan.workspace.root;
        let mut shown = plan.mounts_of(MountKind::Workspace);
        let mut newcomers = Self {
            root: root.clone(),
            are_alarming: can_ask || !shown.any(|mount| mount.target == *root && mount.writable),
            known: plan.workspace.controls.env_files.clone(),
        };
        // An approval or an image build can put minutes between the plan and the launch.
        match newcomers.take().first() {
            None => Ok(Some(newcomers)),
            Some(late) => Err(Kind::Conflict
                .error(format!(
                    "{} appeared while the session was being prepared",
                    plan.workspace.show(late)
                ))
                .hint("start again, which hides it")),
        }
    }

    pub fn includes(&self, path: &Path) -> bool {
        path.parent() == Some(&self.root) && masks::has_default_name(path)
    }

    /// The new files that may hold a secret, each once: not those that are empty or still a template.
    pub fn take(&mut self) -> Vec<PathBuf> {
        let is_template = |path: &PathBuf| {
            let ending = path.extension().unwrap_or_default();
            TEMPLATES.iter().any(|known| ending == *known)
        };
        let (templates, mut files): (Vec<_>, Vec<_>) = masks::candidates(&self.root)
            .into_iter()
            .partition(is_template);
        let is_blank = |contents: Vec<u8>| {
            let is_copy =
                |template: &PathBuf| paths::read_small(template).is_ok_and(|it| it == contents);
            contents.is_empty() || templates.iter().take(TEMPLATES.len()).any(is_copy)
        };
        files.retain(|file| {
            !self.known.contains(file) && !paths::read_small(file).is_ok_and(is_blank)
        });
        self.known.extend(files.iter().cloned());
        files
    }
}
