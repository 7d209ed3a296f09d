//! What the user should know about a session's files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use crate::workspace::copy::{RelPath, tree::Stat};

#[derive(Default)]
pub struct Report {
    /// The agent's versions of these gave way to the user's, and were kept aside.
    pub overruled: BTreeSet<RelPath>,
    /// The agent's refs that gave way, each with its new name.
    pub parked: Vec<(String, String)>,
    /// The branches that were made for commits on a detached HEAD.
    pub detached: Vec<String>,
    /// What could not cross at the last try, and why.
    pub stuck: BTreeMap<RelPath, std::io::Error>,
    /// The same for repositories.
    pub stuck_repositories: BTreeMap<RelPath, String>,
    /// Why nothing crosses any longer.
    pub stopped: Option<crate::error::Error>,
    pub errors: Vec<crate::error::Error>,
    /// Whether the last round left work in the copy.
    pub has_pending: bool,
    /// What the last round saw that only the copy has.
    pub own: Vec<(RelPath, Stat)>,
    /// The ignored and secret files of the host's that the project may need to run.
    pub kept_out: Vec<RelPath>,
}

/// The first few of `items`, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|it| it.to_string()).collect();
    if items.len() > 6 {
        let rest = items.split_off(5);
        items.push(format!("and {} more", rest.len()));
    }
    items.join(", ")
}
