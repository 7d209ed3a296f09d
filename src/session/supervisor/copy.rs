//! The supervisor's hold on a session's copy.

use std::{path::Path, sync::mpsc};

use tokio::sync::oneshot;

use super::{clients::Clients, session::Event};
use crate::{
    error::{Kind, Result},
    host::Host,
    plan::{MountKind, Plan},
    session::{copy, protocol::Reply},
    store::{Lock, Store},
    workspace::copy::{
        WorkspaceCopy,
        live::{Command, Live, Message},
    },
};

pub struct HeldCopy {
    pub copy: WorkspaceCopy,
    live: Option<Live>,
    ready: Option<oneshot::Receiver<Result<Vec<String>>>>,
    _locks: Vec<Lock>,
}

impl HeldCopy {
    pub fn open(dir: &Path, plan: &Plan) -> Result<Self> {
        let copy = WorkspaceCopy::open(dir)?;
        let mut locks = vec![copy.hold()?];
        if !copy.record.isolated && plan.mounts.mounts().any(|it| it.kind == MountKind::Cache) {
            locks.push(Lock::shared(&copy.storage().caches_lock())?);
        }
        Ok(Self {
            copy,
            live: None,
            ready: None,
            _locks: locks,
        })
    }

    /// Begins to bring it up to date, unless that has begun.
    pub fn start(
        &mut self,
        (host, store): (&Host, &Store),
        plan: &Plan,
        session: &str,
        clients: &Clients,
    ) {
        if self.live.is_some() {
            return;
        }
        let (host, store, copy, scope) = (
            host.clone(),
            store.clone(),
            self.copy.clone(),
            plan.scope.clone(),
        );
        let (is_own, events) = (copy.session() == session, clients.events.clone());
        let (is_ready, ready) = oneshot::channel();
        let mut is_ready = Some(is_ready);
        let tell = move |message| match message {
            Message::Ready(result) => drop(is_ready.take().map(|it| it.send(result))),
            message => drop(events.send(Event::Copy(message))),
        };
        self.live = Some(Live::start(
            move || copy::open(&host, &store, copy, scope),
            is_own,
            tell,
        ));
        self.ready = Some(ready);
    }

    /// Waits until it is up to date.
    pub async fn ready(&mut self, clients: &Clients) -> Result<()> {
        if let Some(ready) = self.ready.take() {
            let notices = ready.await.map_err(|_| {
                Kind::Io
                    .error("copying the workspace failed")
                    .hint("this is a fault in ramekin; `--direct` works without a copy")
            })??;
            for notice in notices {
                clients.tell_attached(Reply::Notice(notice));
            }
        }
        Ok(())
    }

    pub fn commands(&self) -> Option<mpsc::Sender<Command>> {
        self.live.as_ref().map(|it| it.commands.clone())
    }

    /// Call this once the container has stopped. Returns what the user should know.
    pub fn finish(self) -> Vec<String> {
        self.live.map(Live::finish).unwrap_or_default()
    }
}
