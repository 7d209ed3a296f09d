//! The system's events about files. They only say where to look.

use std::{
    collections::{BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use notify::{
    ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{CreateKind, ModifyKind},
};

/// inotify watches one directory at a time, so ignored ones cost nothing. `FSEvents` takes whole trees.
const BY_DIRECTORY: bool = cfg!(target_os = "linux");

/// How many watches are added before the next message is looked at.
const BATCH: usize = 200;

pub enum Event {
    /// With whether something was put there or taken away, and not only written to.
    At(PathBuf, bool),
    /// Some were lost.
    Overflow,
}

pub struct Watcher {
    /// `None` if the system has none to spare.
    inner: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    queue: VecDeque<PathBuf>,
    /// Whether some directory has no watch.
    pub is_partial: bool,
}

impl Watcher {
    pub fn new(tell: impl Fn(Event) + Send + 'static) -> Self {
        let forward = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let is_new = match event.kind {
                    EventKind::Create(kind) => kind != CreateKind::File,
                    kind => matches!(
                        kind,
                        EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
                    ),
                };
                event
                    .paths
                    .into_iter()
                    .for_each(|path| tell(Event::At(path, is_new)));
            }
            _ => tell(Event::Overflow),
        };
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE)
            .with_follow_symlinks(false);
        let inner = RecommendedWatcher::new(forward, config).ok();
        Self {
            is_partial: inner.is_none(),
            inner,
            watched: BTreeSet::new(),
            queue: VecDeque::new(),
        }
    }

    pub fn want(&mut self, mut dirs: Vec<PathBuf>) {
        if !BY_DIRECTORY {
            dirs.sort_by_key(|dir| dir.as_os_str().len());
        }
        for dir in dirs.into_iter().filter(|_| self.inner.is_some()) {
            let is_covered = !BY_DIRECTORY && dir.ancestors().any(|it| self.watched.contains(it));
            if !is_covered && self.watched.insert(dir.clone()) {
                self.queue.push_back(dir);
            }
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Adds some of the wanted watches, and returns where. What happened there before was missed.
    pub fn catch_up(&mut self) -> Vec<PathBuf> {
        let mode = if BY_DIRECTORY {
            RecursiveMode::NonRecursive
        } else {
            RecursiveMode::Recursive
        };
        let mut added: Vec<_> = self.queue.drain(..self.queue.len().min(BATCH)).collect();
        added.retain(
            |dir| match self.inner.as_mut().map(|inner| inner.watch(dir, mode)) {
                Some(Err(error)) if matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                    self.is_partial = true;
                    false
                }
                // It is gone already, and is wanted again if it comes back.
                Some(Err(_)) => !self.watched.remove(dir),
                _ => true,
            },
        );
        added
    }

    /// A watch belongs to a directory and not to its path, so one that was moved or removed has none.
    pub fn forget(&mut self, dir: &Path) {
        let below = self
            .watched
            .range(dir.to_owned()..)
            .take_while(|it| BY_DIRECTORY && it.starts_with(dir));
        for gone in below.cloned().collect::<Vec<_>>() {
            self.watched.remove(&gone);
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Closing watches takes the kernel some milliseconds, which an exit need not wait for.
        let inner = self.inner.take();
        std::thread::spawn(move || drop(inner));
    }
}
