//! A role with its ancestors and directives worked in.

use std::path::PathBuf;

use serde::Serialize;

use super::{Config, Family, Item, Origin, Setting, catalog::not_found};
use crate::error::{Error, Kind, Result};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Role {
    pub name: String,
    pub origin: Origin,
    /// Its parent, then that one's parent, and so on.
    pub ancestors: Vec<String>,
    pub description: Option<String>,
    /// Paragraphs, the oldest ancestor's first.
    pub prompt: Vec<String>,
    /// Each name, with its text.
    pub directives: Vec<(String, String)>,
    /// If the workspace is read-only, the relative paths that stay writable.
    pub read_only: Option<Setting<Vec<PathBuf>>>,
    pub verbs: Vec<Setting<String>>,
    pub keywords: Vec<Setting<String>>,
    pub files: Vec<Setting<String>>,
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

impl Role {
    /// What the agent is told.
    pub fn text(&self) -> String {
        let mut parts = vec![format!("## Your role: {}", self.name)];
        parts.extend(self.prompt.iter().map(|text| text.trim().to_owned()));
        if !self.directives.is_empty() {
            let rules = self.directives.iter();
            let rules: Vec<_> = rules
                .map(|(_, text)| format!("- {}", text.trim()))
                .collect();
            parts.extend(["Follow these directives:".into(), rules.join("\n")]);
        }
        parts.join("\n\n") + "\n"
    }
}

impl Config {
    pub fn role(&self, name: &str) -> Result<Role> {
        let lineage = self.inherit(Family::Role, name)?;
        let mut role = Role {
            name: name.into(),
            origin: lineage.chain[0].origin.clone(),
            ancestors: lineage.ancestors(),
            description: lineage.merged.description().map(Into::into),
            warnings: lineage.warnings,
            ..Role::default()
        };
        for entry in lineage.merged.entries() {
            let setting = |text: &String| lineage.merged.setting(entry, text.clone());
            match &entry.item {
                Item::Prompt(text) => role.prompt.push(text.clone()),
                Item::Directive(name) => {
                    let text = self.directive(name).ok_or_else(|| {
                        let known = self.directives().into_keys();
                        entry.blame(not_found(Kind::ConfigInvalid, "directive", name, known), "")
                    })?;
                    role.directives.push((name.clone(), text.value.clone()));
                }
                Item::Workspace(Some(writable)) => {
                    role.read_only = Some(lineage.merged.setting(entry, writable.clone()));
                }
                Item::MatchVerb(verb) => role.verbs.push(setting(verb)),
                Item::MatchKeyword(keyword) => role.keywords.push(setting(keyword)),
                Item::MatchFile(pattern) => role.files.push(setting(pattern)),
                _ => {}
            }
        }
        Ok(role)
    }
}
