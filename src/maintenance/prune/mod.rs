//! Removing what can be made again: unused images, answers about them, dead sessions, caches and
//! idle copies.

mod images;

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Serialize;

use super::subject;
use crate::{
    compose::{SESSION_LABEL, STORE_LABEL},
    engine::{
        Engine, Listed,
        image::{self, Image, Ledger, Report, UPSTREAM, Use},
    },
    error::Result,
    host::Host,
    session::{self, cancellable},
    store::{Store, remove_tree},
    workspace::{
        copy::{Storage, tidy},
        paths,
    },
};

/// Their directory, among what the store holds for a workspace.
const CACHES: &str = "caches";

/// How long the images of a profile are kept after its last launch in a workspace.
const RECENT: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy)]
pub struct Options {
    pub dry_run: bool,
    /// Recently used images too.
    pub images: bool,
    /// The caches and the last copies of workspaces that still exist too.
    pub caches: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sort {
    Session,
    Image,
    Cache,
    Copy,
    Probes,
}

#[derive(Serialize)]
pub struct Item {
    pub kind: Sort,
    pub name: String,
    pub bytes: u64,
    /// Why it could not be removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

pub fn prune(
    host: &Host,
    store: &Store,
    options: Options,
    report: &mut Report<'_>,
) -> Result<Vec<Item>> {
    store.create()?;
    let engine = cancellable(Engine::find(&subject::guarded(host), store))?;
    let ledger = cancellable(Ledger::open(store, report))?;
    // Every launch from before the ledger was opened now has a lease or is among these.
    let running = session::running(store)?
        .into_iter()
        .map(|session| session.workspace);
    let leased = ledger.uses.iter().filter(|used| used.active);
    let busy: Vec<_> = running
        .chain(leased.map(|used| used.workspace.clone()))
        .collect();
    let mut pruner = Pruner {
        host,
        store,
        engine,
        options,
        items: Vec::new(),
    };
    cancellable(async {
        let containers = pruner.sessions().await?;
        let (latest, stale) = latest_uses(&ledger.uses);
        let wanted = latest
            .iter()
            .filter(|used| used.active || (!options.images && is_recent(used)));
        let tags: BTreeSet<_> = wanted
            .flat_map(|used| &used.tags)
            .map(String::as_str)
            .collect();
        pruner.images(&tags, &containers).await?;
        let orphans = pruner.caches(&ledger.uses, &busy, &containers);
        pruner.copies()?;
        // A record is all that says which workspace a cache belongs to.
        let stale = stale
            .into_iter()
            .filter(|used| !orphans.contains(&used.workspace));
        let mut files = ledger.probes_besides(&tags);
        files.extend(stale.map(|used| used.file.clone()));
        pruner.probes(&files);
        Ok(())
    })?;
    Ok(pruner.items)
}

/// The uses that go on or were a profile's last in a workspace that still exists, and the others.
fn latest_uses(uses: &[Use]) -> (Vec<&Use>, Vec<&Use>) {
    let mut seen = BTreeSet::new();
    uses.iter().partition(|used| {
        let is_last = seen.insert((&used.workspace, &used.profile));
        used.active || (is_last && !is_gone(&used.workspace))
    })
}

fn is_recent(used: &Use) -> bool {
    used.last.elapsed().unwrap_or_default() < RECENT
}

/// A workspace that merely cannot be read now is not gone.
fn is_gone(workspace: &Path) -> bool {
    matches!(workspace.try_exists(), Ok(false))
}

fn size_of_tree(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries
        .filter_map(|entry| fs_err::symlink_metadata(entry.path()).ok())
        .map(|file| file.blocks() * 512)
        .sum()
}

struct Pruner<'a> {
    host: &'a Host,
    store: &'a Store,
    engine: Engine,
    options: Options,
    items: Vec<Item>,
}

impl Pruner<'_> {
    /// Clears away dead sessions, and returns the containers that remain on the engine.
    async fn sessions(&mut self) -> Result<Vec<Listed>> {
        let mut dead = BTreeSet::from_iter(session::dead(self.store)?);
        let mut containers = self.engine.all_containers().await?;
        let root = self.store.root().display().to_string();
        containers.retain(|listed| {
            let id = listed.labels[SESSION_LABEL].as_str().unwrap_or_default();
            let is_left = listed.labels[STORE_LABEL] == root
                && (dead.contains(id) || !self.store.sessions().join(id).exists());
            if is_left {
                dead.insert(id.into());
            }
            !is_left
        });
        for id in dead {
            let bytes = size_of_tree(&self.store.sessions().join(&id));
            self.record(Sort::Session, id, bytes, Ok(()));
        }
        if !self.options.dry_run {
            session::sweep(&self.engine, self.store).await?;
        }
        Ok(containers)
    }

    async fn images(&mut self, tags: &BTreeSet<&str>, containers: &[Listed]) -> Result<()> {
        let mut wanted = tags.clone();
        wanted.extend(containers.iter().map(|listed| listed.image.as_str()));
        let mut all = self.engine.built_images().await?;
        // Those that they stand on, so as not to count layers that stay.
        let foreign = all
            .iter()
            .flat_map(|image| image.needs.clone())
            .chain([UPSTREAM.into()]);
        for name in foreign.collect::<BTreeSet<String>>() {
            if all.iter().all(|image| !image.tags.contains(&name)) {
                all.extend(self.engine.image(&name).await?);
            }
        }
        for (image, bytes) in images::unused(&all, &image::owner(self.host, self.store), &wanted) {
            let name = image.tags.first().map_or(image.short_id(), String::as_str);
            let result = self.remove_image(image).await;
            self.record(Sort::Image, name.into(), bytes, result);
        }
        Ok(())
    }

    async fn remove_image(&self, image: &Image) -> Result<()> {
        if !self.options.dry_run {
            // The engine removes by id only what has one name at most.
            for name in image.tags.iter().skip(1).chain([&image.id]) {
                self.engine.remove_image(name).await?;
            }
        }
        Ok(())
    }

    /// Returns the workspaces that are gone and whose caches had to stay.
    fn caches(&mut self, uses: &[Use], busy: &[PathBuf], containers: &[Listed]) -> Vec<PathBuf> {
        let mut orphans = Vec::new();
        for state in paths::children(&self.store.workspaces()) {
            let is_theirs = |workspace: &&PathBuf| self.store.workspace(workspace) == state;
            let workspace = uses.iter().map(|used| &used.workspace).find(is_theirs);
            let gone = workspace.filter(|workspace| is_gone(workspace));
            let caches = state.join(CACHES);
            if !(self.options.caches || gone.is_some()) || !caches.exists() {
                continue;
            }
            let mut mounted = containers.iter().flat_map(|listed| &listed.sources);
            if busy.iter().any(|workspace| is_theirs(&workspace))
                || mounted.any(|source| source.starts_with(&caches))
            {
                orphans.extend(gone.cloned());
                continue;
            }
            let bytes = size_of_tree(&caches);
            let result = self.remove(|| remove_tree(&caches));
            orphans.extend(gone.filter(|_| result.is_err()).cloned());
            self.record(
                Sort::Cache,
                self.host.abbreviate(workspace.unwrap_or(&caches)),
                bytes,
                result,
            );
        }
        orphans
    }

    /// Idle copies, but for the latest of a workspace that still exists, which makes its launch quick.
    fn copies(&mut self) -> Result<()> {
        for storage in Storage::all(self.store) {
            let root = storage.root().unwrap_or_else(|| storage.dir.clone());
            let kept = usize::from(!self.options.caches && !is_gone(&root));
            let spare = tidy::spare_copies(&storage, kept, false)?;
            let bytes = spare.iter().map(|dir| size_of_tree(dir)).sum();
            let result = self.remove(|| {
                tidy::spare_copies(&storage, kept, true)
                    .and_then(|_| tidy::sweep_contents(&storage))
            });
            if !spare.is_empty() {
                self.record(Sort::Copy, self.host.abbreviate(&root), bytes, result);
            }
        }
        Ok(())
    }

    fn probes(&mut self, files: &[PathBuf]) {
        if !files.is_empty() {
            let bytes = files.iter().map(|file| size_of_tree(file)).sum();
            let result = self.remove(|| Ok(files.iter().try_for_each(fs_err::remove_file)?));
            self.record(
                Sort::Probes,
                "records of unused images".into(),
                bytes,
                result,
            );
        }
    }

    fn remove(&self, removal: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.options.dry_run {
            Ok(())
        } else {
            removal()
        }
    }

    fn record(&mut self, kind: Sort, name: String, bytes: u64, result: Result<()>) {
        let error = result.err().map(|error| error.message);
        self.items.push(Item {
            kind,
            name,
            bytes,
            error,
        });
    }
}
