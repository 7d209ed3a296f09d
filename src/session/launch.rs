//! The one way to start a session, whatever it is for.

use std::{io, os::fd::OwnedFd, path::PathBuf, process::Stdio, time::Duration};

use tokio::net::UnixStream;

use super::{
    Ending, Outcome,
    front::{Front, Streams},
    protocol::{self, Frame, Mode, Order},
    signals::{block_on, cancellable},
    stopgap, sweep,
    terminal::{self, Size},
};
use crate::{
    config::Layer,
    engine::{
        Engine,
        image::{self, Lease, Rebuild, Recipe, Report},
    },
    error::{Kind, Result},
    gateway::Secrets,
    host::Host,
    plan::{Draft, MountKind, Plan},
    store::Store,
    workspace::masks,
};

/// An unattended agent that prints more than this is stopped.
const MAX_CAPTURED_BYTES: usize = 256 << 20;

pub fn new_id() -> Result<String> {
    let number = getrandom::u32().map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(format!("{number:08x}"))
}

/// An approved plan whose images exist.
pub struct Launch {
    host: Host,
    store: Store,
    order: Order,
    _images: Lease,
}

/// How an unattended session ended, and what it printed.
pub struct Captured {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Launch {
    /// Finds the engine, builds what is missing and fetches the secrets. No session starts yet.
    pub fn prepare(
        host: &Host,
        store: &Store,
        mut draft: Draft,
        id: String,
        rebuild: Rebuild,
        report: &mut Report<'_>,
    ) -> Result<Self> {
        let host = host.outside(&draft.workspace.root);
        store.create()?;
        // Before anything slow, so that a missing variable is not found after a long build.
        let secrets = Secrets::resolve(&host, &draft.secrets)?;
        let recipe = Recipe::new(&host, store, &draft)?;
        let lease = Lease::take(store, &recipe, &draft)?;
        let (engine, image_facts) = cancellable(async {
            let engine = Engine::find(&host, store).await?;
            let warnings = engine.check_capabilities(&host, store, &draft)?;
            draft.warnings.extend(warnings);
            let facts = image::ensure(&engine, &host, &recipe, rebuild, report).await?;
            Ok((engine, facts))
        })?;
        let order = Order {
            id,
            plan: draft.finish(&image_facts, &[]),
            copy: None,
            engine,
            image: recipe.tag().into(),
            image_facts,
            secrets,
            current_dir: host.current_dir.clone(),
            mode: Mode::Pipes,
        };
        Ok(Self {
            host,
            store: store.clone(),
            order,
            _images: lease,
        })
    }

    pub fn id(&self) -> &str {
        &self.order.id
    }

    pub fn plan(&self) -> &Plan {
        &self.order.plan
    }

    pub fn engine(&self) -> &Engine {
        &self.order.engine
    }

    /// Works in the copy whose tree this is, and not in a new one. A mission's steps share one.
    pub fn in_copy(mut self, tree: Option<PathBuf>) -> Self {
        self.order.copy = tree;
        self
    }

    /// Runs the session on this process's terminal or pipes.
    pub fn foreground(self, notify: &dyn Fn(&str)) -> Result<Outcome> {
        let mode = if terminal::is_interactive() {
            Mode::Terminal(Size::current())
        } else {
            Mode::Pipes
        };
        self.run(mode, Streams::standard(), None, notify)
    }

    /// Starts the session and leaves it running.
    pub fn background(self, notify: &dyn Fn(&str)) -> Result<Outcome> {
        self.run(
            Mode::Background(Size::current()),
            Streams::standard(),
            None,
            notify,
        )
    }

    /// Runs the session with `input` on its stdin, and keeps what it prints.
    pub fn capture(
        self,
        input: &[u8],
        timeout: Option<Duration>,
        notify: &dyn Fn(&str),
    ) -> Result<Captured> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let streams = Streams {
            stdin: Box::new(input),
            stdout: Box::new(&mut stdout),
            stderr: Box::new(&mut stderr),
            limit: MAX_CAPTURED_BYTES,
        };
        match self.run(Mode::Unattended, streams, timeout, notify)? {
            Outcome::Ended(ending) => Ok(Captured {
                ending,
                stdout,
                stderr,
            }),
            Outcome::Detached => Err(Kind::AgentFailed.error("the session was taken over")),
        }
    }

    fn run(
        mut self,
        mode: Mode,
        streams: Streams<'_>,
        timeout: Option<Duration>,
        notify: &dyn Fn(&str),
    ) -> Result<Outcome> {
        self.order.mode = mode;
        let Order { id, plan, copy, .. } = &mut self.order;
        if !plan.file_mode.value.uses_copy() {
            *copy = None;
            remember_default_masks(&self.store, plan)?;
        } else if copy.is_none() {
            let created =
                stopgap::create_copy(&self.host, &self.store, &plan.workspace, id, [&plan.scope])?;
            *copy = Some(created.tree());
        }
        block_on(async {
            let front = Front::new(mode.size().is_some(), true, timeout, notify)?;
            let (receiver, mut sender) = protocol::split(spawn_supervisor(&self.host)?);
            // A supervisor that has died is not a closed stdout, and `converse` says what it is.
            match sender.send(Frame::Message(&self.order)).await {
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => return Err(cause.into()),
                _ => {}
            }
            let outcome = front.converse(receiver, sender, streams).await;
            if outcome.is_err() {
                // The supervisor may have died. If the engine is gone too, the next launch sweeps.
                let sweep = sweep(&self.order.engine, &self.store);
                let _ = tokio::time::timeout(Duration::from_secs(5), sweep).await;
            }
            outcome
        })
    }
}

/// In the real directory the agent can put a masked file's name in git's index, which must not
/// lift the mask for the next session.
fn remember_default_masks(store: &Store, plan: &Plan) -> Result<()> {
    let root = &plan.workspace.root;
    let files = (plan.mounts.iter())
        .filter(|it| it.value.kind == MountKind::Mask && it.origin.layer == Layer::BuiltIn)
        .map(|mask| mask.value.target.clone())
        .filter(|file| file.starts_with(root));
    masks::remember(store, root, files.collect())
}

fn spawn_supervisor(host: &Host) -> Result<UnixStream> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    tokio::process::Command::new(std::env::current_exe()?)
        .arg("supervise")
        .env_clear()
        .envs(&host.env)
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|cause| {
            Kind::Io
                .error(format!(
                    "cannot start the session's supervisor process: {cause}"
                ))
                .hint(
                    "if ramekin has been upgraded or moved since this command began, run it again",
                )
        })?;
    ours.set_nonblocking(true)?;
    Ok(UnixStream::from_std(ours)?)
}
