//! Looks after the workspace while a session has it: what mounts alone cannot do.

mod config_file;
mod gitlinks;
mod loans;
mod newcomers;
mod review;
mod sentry;
mod survey;
mod unreported;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use loans::Loans;
use newcomers::Newcomers;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use review::Review;
use sentry::Sentry;
use survey::Survey;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use unreported::Unreported;

use super::protocol::Order;
use crate::{
    config::Layer,
    error::Result,
    host::Host,
    plan::{MountKind, Plan},
    store::Store,
    workspace::{git::Git, masks},
};

/// Events do not come for every kind of change, nor from every file system.
const POLL: Duration = Duration::from_secs(1);
const POLL_WITHOUT_EVENTS: Duration = Duration::from_millis(50);

/// Long enough for a program to finish saving a file.
const SETTLE: Duration = Duration::from_millis(15);

enum Signal {
    Changed(notify::Event),
    Stop,
}

pub struct Guard {
    loans: Loans,
    survey: Option<Survey>,
    unreported: Unreported,
    signals: mpsc::Sender<Signal>,
    watching: JoinHandle<Sentry>,
    alerts: Option<UnboundedReceiver<PathBuf>>,
}

impl Guard {
    /// Call this before the container is created.
    pub fn begin(host: &Host, store: &Store, order: &Order) -> Result<Self> {
        let (plan, session) = (&order.plan, &order.id);
        let workspace = &plan.workspace;
        let git = Git::find(host, workspace);
        let review = Review::new(host, store, workspace, git.clone(), session);
        let newcomers = Newcomers::watch(plan, order.mode.size().is_some())?;
        let loans = Loans::take(store, plan, git)?;
        let by_default = plan
            .mounts
            .iter()
            .filter(|mount| mount.value.kind == MountKind::Mask)
            .filter(|mask| mask.origin.layer == Layer::BuiltIn)
            .map(|mask| mask.value.target.clone());
        masks::remember(store, &workspace.root, by_default.collect())?;

        let (alert, alerts) = unbounded_channel();
        let mut sentry = Sentry::new(plan, newcomers, review, alert);
        // A session that was killed may have left something to undo.
        sentry.check_controls();
        let unreported = Unreported::new(store, workspace, session);
        let mut survey = None;
        if is_writable(plan) {
            if let Some(began) = unreported.take_over(store)? {
                sentry.catch_up(Survey::start(plan, began));
            }
            survey = Some(Survey::start(plan, sentry.began));
        }
        let (signals, received) = mpsc::channel();
        let watcher = watch(&sentry.directories(), signals.clone());
        sentry.has_events = watcher.is_some();
        Ok(Self {
            loans,
            survey,
            unreported,
            signals,
            watching: thread::spawn(move || keep_watch(sentry, watcher, &received)),
            alerts: Some(alerts),
        })
    }

    /// Each path that should be hidden, as it comes into sight. Only the first call gets them.
    pub fn alerts(&mut self) -> UnboundedReceiver<PathBuf> {
        self.alerts.take().unwrap_or_else(|| unbounded_channel().1)
    }

    /// Call this once the container has stopped, or has failed to start. Returns messages for the user.
    pub fn finish(self) -> Vec<String> {
        let _ = self.signals.send(Signal::Stop);
        let mut messages = match self.watching.join() {
            Ok(sentry) => sentry.finish(self.survey),
            Err(_) => vec!["the watch on the workspace failed; check `git config --list`".into()],
        };
        self.unreported.clear();
        if let Err(error) = self.loans.give_back() {
            messages.push(format!("could not tidy the workspace: {error}"));
        }
        messages
    }
}

/// `None` if the system has no watches to spare.
fn watch(directories: &[PathBuf], signals: mpsc::Sender<Signal>) -> Option<RecommendedWatcher> {
    let forward = move |event: notify::Result<notify::Event>| {
        let _ = signals.send(Signal::Changed(event.unwrap_or_default()));
    };
    let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
    let config = notify::Config::default().with_event_kinds(kinds);
    let mut watcher = RecommendedWatcher::new(forward, config).ok()?;
    for directory in directories {
        watcher.watch(directory, RecursiveMode::NonRecursive).ok()?;
    }
    Some(watcher)
}

fn keep_watch(
    mut sentry: Sentry,
    watcher: Option<RecommendedWatcher>,
    signals: &mpsc::Receiver<Signal>,
) -> Sentry {
    let poll = if watcher.is_some() {
        POLL
    } else {
        POLL_WITHOUT_EVENTS
    };
    let mut due = Instant::now() + poll;
    loop {
        let now = Instant::now();
        if now >= due {
            sentry.check_masks();
            sentry.check_controls();
            due = now + poll;
        }
        match signals.recv_timeout(due.saturating_duration_since(now)) {
            Ok(Signal::Changed(event)) => {
                if sentry.notice(&event) {
                    sentry.check_masks();
                    due = due.min(Instant::now() + SETTLE);
                }
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Ok(Signal::Stop) | Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
    }
    // Closing a watch takes the kernel some milliseconds, which the exit need not wait for.
    thread::spawn(move || drop(watcher));
    sentry
}

/// Whether the agent can write any of the real workspace.
fn is_writable(plan: &Plan) -> bool {
    let mut shown = plan.mounts_of(MountKind::Workspace);
    plan.isolated.is_none() && shown.any(|mount| mount.writable)
}

/// Where the host has what the container would see at `target` if nothing were mounted there.
fn beneath(plan: &Plan, target: &Path) -> Option<PathBuf> {
    let above = plan.mount_above(target)?;
    let below = target.strip_prefix(&above.target).ok()?;
    (above.kind != MountKind::Mask).then(|| above.source.join(below))
}
