//! From the answers about a new role to its text.

use super::snippet::Snippet;

#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Access {
    /// It can read the workspace, but not change it
    ReadOnly,
    /// It can change the workspace
    Writable,
}

#[derive(Default)]
pub struct Draft {
    pub name: String,
    pub extends: Option<String>,
    pub description: Option<String>,
    pub prompt: Option<String>,
    pub directives: Vec<String>,
    pub access: Option<Access>,
    /// What stays writable in a read-only workspace.
    pub writable: Vec<String>,
    pub verbs: Vec<String>,
    pub keywords: Vec<String>,
    pub files: Vec<String>,
}

impl Draft {
    pub fn text(&self) -> String {
        let mut body = Snippet::default();
        body.node("extends", &self.extends);
        body.node("description", &self.description);
        body.node("prompt", &self.prompt);
        body.node("directives", &self.directives);
        if self.writable.is_empty() {
            let mode = self.access.map(|access| match access {
                Access::ReadOnly => "read-only",
                Access::Writable => "writable",
            });
            body.node("workspace", mode);
        } else {
            let mut exceptions = Snippet::default();
            exceptions.node("writable", &self.writable);
            body.block(r#"workspace "read-only""#, exceptions);
        }
        let mut hints = Snippet::default();
        hints.node("verbs", &self.verbs);
        hints.node("keywords", &self.keywords);
        hints.node("files", &self.files);
        body.block("match", hints);
        body.defining("role", &self.name)
    }
}
