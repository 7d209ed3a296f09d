//! The user's own config for the agent, as it stands on the host.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::mount_policy::MountPolicy;
use crate::{
    config::{
        Agent, HostPattern,
        agent::{Directory, Entry, EntryKind, document},
    },
    host::Host,
    plan::{HOME, network::base_url_pattern},
};

pub struct Settings<'a> {
    pub(super) found: Vec<Found<'a>>,
    /// Entries that lead to something which must stay out.
    pub refused: Vec<PathBuf>,
}

/// An entry that the host has.
pub(super) struct Found<'a> {
    pub entry: &'a Entry,
    /// The directory that holds it on the host, as the user's config would spell it.
    pub parent: PathBuf,
    /// With symlinks resolved.
    pub source: PathBuf,
    pub target: PathBuf,
    pub documents: Vec<Value>,
}

impl<'a> Settings<'a> {
    pub(super) fn read(agent: &'a Agent, host: &Host, policy: &MountPolicy) -> Self {
        let mut settings = Self {
            found: Vec::new(),
            refused: Vec::new(),
        };
        for directory in &agent.directories {
            if !directory.config.is_empty() {
                settings.read_directory(directory, &directory.on_host(host), policy);
            }
        }
        settings
    }

    fn read_directory(&mut self, directory: &'a Directory, parent: &Path, policy: &MountPolicy) {
        let (Ok(resolved), Ok(listing)) = (fs_err::canonicalize(parent), fs_err::read_dir(parent))
        else {
            return;
        };
        let mut names: Vec<_> = listing.flatten().map(|item| item.file_name()).collect();
        names.sort();
        for name in names {
            let Some(entry) = directory.entry(name.as_ref()) else {
                continue;
            };
            let Ok(source) = fs_err::canonicalize(parent.join(&name)) else {
                continue;
            };
            if entry.kind == EntryKind::Withheld || !(source.is_file() || source.is_dir()) {
                continue;
            }
            if source != resolved.join(&name) && !policy.allows(&source) {
                self.refused.push(parent.join(&name));
                continue;
            }
            let own = read_document(name.as_ref(), &source);
            let indexes = entry.indexes.iter();
            let indexes =
                indexes.filter_map(|name| read_document(name.as_ref(), &source.join(name)));
            self.found.push(Found {
                entry,
                parent: parent.into(),
                target: Path::new(HOME).join(&directory.path).join(&name),
                documents: own.into_iter().chain(indexes).collect(),
                source,
            });
        }
    }

    /// The text that `pointer` leads to, in any of the user's settings files.
    pub fn strings(&self, pointer: &str) -> impl Iterator<Item = &str> {
        self.found
            .iter()
            .flat_map(move |found| found.strings(pointer))
    }

    /// The hosts of the providers that the user set up, each with the keys that go there.
    pub fn providers(&self) -> impl Iterator<Item = (HostPattern, &[String])> {
        self.found.iter().flat_map(|found| {
            found.entry.urls.iter().flat_map(|(pointer, keys)| {
                let hosts = found.strings(pointer).filter_map(base_url_pattern);
                hosts.map(|host| (host, keys.as_slice()))
            })
        })
    }
}

impl Found<'_> {
    pub fn strings(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let documents = self.documents.iter();
        documents.flat_map(move |document| document::strings(document, pointer))
    }
}

/// A file that cannot be read as settings is the agent's to complain about.
fn read_document(name: &Path, path: &Path) -> Option<Value> {
    let metadata = fs_err::metadata(path).ok()?;
    if !metadata.is_file() || metadata.len() > document::MAX_BYTES {
        return None;
    }
    document::parse(name, &fs_err::read(path).ok()?)
}
