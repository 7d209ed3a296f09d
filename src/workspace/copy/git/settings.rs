//! Which of a repository's settings go into its copy, and which come back.

use std::collections::BTreeMap;

use crate::workspace::{
    copy::version::HashKind,
    git_config::{self, Entry},
};

/// These describe the host's git directory, or caches that the copy does without.
const LAYOUT: &str = "core.worktree core.bare core.repositoryformatversion core.splitindex \
    core.untrackedcache core.sharedrepository core.checkstat core.trustctime index.* feature.* \
    maintenance.* extensions.* worktree.* lfs.storage";

/// The settings of a new git directory in the copy.
pub fn fixed(hash: HashKind) -> Vec<Entry> {
    let settings = [
        ("core.repositoryformatversion", "1"),
        ("core.bare", "false"),
        // Through a VM's share, only a file's size and time are what the host saw.
        ("core.checkstat", "minimal"),
        ("core.trustctime", "false"),
        ("extensions.objectformat", &hash.to_string()),
    ];
    settings.map(|(key, value)| Entry::new(key, value)).into()
}

/// The values of each key that goes in, without credentials. Upstreams cross by themselves.
pub fn inward(own: &[Entry]) -> BTreeMap<String, Vec<String>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for entry in git_config::for_container(own) {
        if (!entry.is(LAYOUT) || entry.is("extensions.partialclone"))
            && upstream_of(&entry).is_none()
        {
            values.entry(entry.key).or_default().push(entry.value);
        }
    }
    values
}

/// The branch whose upstream `entry` helps to name.
pub fn upstream_of(entry: &Entry) -> Option<&str> {
    let (branch, name) = entry.key.strip_prefix("branch.")?.rsplit_once('.')?;
    matches!(name, "remote" | "merge").then_some(branch)
}

/// Each branch's remote, and the ref there.
pub fn upstreams(own: &[Entry]) -> BTreeMap<String, (String, String)> {
    let mut upstreams = BTreeMap::<String, (String, String)>::new();
    // A remote that is a URL may hold a login.
    for entry in git_config::for_container(own) {
        if let Some(branch) = upstream_of(&entry) {
            let upstream = upstreams.entry(branch.into()).or_default();
            if entry.is("*.remote") {
                upstream.0 = entry.value;
            } else {
                upstream.1 = entry.value;
            }
        }
    }
    upstreams.retain(|branch, (remote, merge)| {
        let is_name = |name: &str| gix_validate::reference::name_partial(name.into()).is_ok();
        !remote.is_empty() && is_name(merge) && is_name(branch) && !merge.starts_with('-')
    });
    upstreams
}

/// The keys of a branch's upstream, with their values.
pub fn upstream_settings(
    branch: &str,
    upstream: Option<&(String, String)>,
) -> [(String, Option<String>); 2] {
    let (remote, merge) = upstream.cloned().unzip();
    [
        (format!("branch.{branch}.remote"), remote),
        (format!("branch.{branch}.merge"), merge),
    ]
}
