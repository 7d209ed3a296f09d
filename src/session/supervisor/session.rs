//! A running session: one loop over everything that can happen to it.

use std::{
    future::pending,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytes::Bytes;
use signal_hook::consts::{SIGHUP, SIGINT};
use tokio::{
    net::UnixStream,
    sync::{OwnedSemaphorePermit, mpsc},
    time::MissedTickBehavior,
};

use super::{
    clients::{ClientId, Clients, LAUNCHER},
    console::{Console, Effect, Question},
    process::{Input, Process},
};
use crate::{
    agent::Home,
    engine::Channel,
    error::{Error, Kind, Result},
    gateway::{Attendance, Gateway},
    session::{
        Running, State,
        guard::Alert,
        protocol::{self, Frame, Mode, Reply, Request},
        signals::Signals,
        terminal::{Size, strip_control_key},
        transcript::Transcript,
    },
};

const TICK: Duration = Duration::from_millis(100);

/// How long a signalled agent has to save its state before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// Agents suspend themselves on Ctrl-Z, and no shell is there to resume them.
const RESUME_DELAY: Duration = Duration::from_millis(300);

pub type Events = mpsc::UnboundedSender<Event>;
pub type Inbox = mpsc::UnboundedReceiver<Event>;

pub enum Event {
    Connected(UnixStream),
    Request(ClientId, Frame<Request>),
    Left(ClientId),
    /// The services are up and the agent runs, or else why not.
    Ready(Result<()>),
    Output(Output),
    OutputClosed,
    InputTaken(ClientId),
    Exited(Result<u8>),
}

pub struct Output {
    pub channel: Channel,
    pub bytes: Bytes,
    pub permit: Option<OwnedSemaphorePermit>,
}

impl Output {
    /// Output of ramekin's own.
    pub fn own(text: String) -> Self {
        Self {
            channel: Channel::Stdout,
            bytes: text.into(),
            permit: None,
        }
    }
}

/// What a session keeps an eye on besides its container and its clients.
pub struct Watched<'a> {
    pub alerts: mpsc::UnboundedReceiver<Alert>,
    pub home: &'a mut Home,
    pub gateway: Option<Gateway>,
    pub signals: Signals,
}

pub struct Session<'a> {
    mode: Mode,
    description: &'a Running,
    process: Process,
    clients: &'a mut Clients,
    watched: Watched<'a>,
    console: Option<Console>,
    transcript: Transcript,
    /// Output from before the agent was known to run, when the front is not ready for it.
    early: Option<Vec<Output>>,
    /// Why the session is being ended, and since when.
    stopping: Option<(Error, Instant)>,
    exit: Option<Result<u8>>,
    output_closed: bool,
    notices: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(
        mode: Mode,
        description: &'a Running,
        process: Process,
        clients: &'a mut Clients,
        watched: Watched<'a>,
    ) -> Self {
        Self {
            mode,
            description,
            process,
            clients,
            watched,
            console: mode.size().map(Console::new),
            transcript: Transcript::new(mode.size()),
            early: Some(Vec::new()),
            stopping: None,
            exit: None,
            output_closed: false,
            notices: Vec::new(),
        }
    }

    /// Runs until the container has stopped, for the agent's exit status.
    pub async fn run(&mut self, mut inbox: Inbox) -> Result<u8> {
        let gateway = self.watched.gateway.clone();
        let mut questions = gateway.as_ref().map(Gateway::questions);
        let mut failures = gateway.as_ref().map(Gateway::fatal);
        if let Some(gateway) = gateway {
            self.process.relay(gateway);
        }
        self.tell_gateway();
        let mut ticks = tokio::time::interval_at((Instant::now() + TICK).into(), TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.is_over() {
            tokio::select! {
                Some(event) = inbox.recv() => self.handle(event),
                Some(alert) = self.watched.alerts.recv() => self.alert(alert).await,
                Some(question) = next(&mut questions) => self.ask(Question::Host(question)),
                Some(failure) = next(&mut failures) => if self.mode == Mode::Unattended {
                    self.kill(failure);
                },
                reason = self.watched.signals.next() => self.stop(reason),
                _ = ticks.tick() => self.tick(),
            }
            self.apply_effects();
        }
        self.conclude().await
    }

    /// What the agent printed, and what there is to add to the report.
    pub fn into_record(self) -> (Transcript, Vec<String>) {
        (self.transcript, self.notices)
    }

    fn is_over(&self) -> bool {
        let overdue = self
            .stopping
            .as_ref()
            .is_some_and(|(_, since)| since.elapsed() > GRACE);
        overdue
            || self
                .exit
                .as_ref()
                .is_some_and(|exit| self.output_closed || exit.is_err())
    }

    async fn conclude(&mut self) -> Result<u8> {
        self.release_early_output();
        self.with_console(Console::dismiss);
        self.apply_effects();
        if let Some((reason, _)) = self.stopping.take() {
            return Err(reason);
        }
        let status = self
            .exit
            .take()
            .unwrap_or(Ok(u8::MAX))
            .map_err(|cause| Error {
                message: format!("the session was cut off: {}", cause.message),
                ..cause
            })?;
        if status == 137
            && self
                .process
                .container
                .inspect()
                .await
                .is_ok_and(|found| found["State"]["OOMKilled"] == true)
        {
            self.notices
                .push("the agent ran out of memory; `limits memory=` raises the limit".into());
        }
        Ok(status)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Connected(stream) => {
                let (receiver, sender) = protocol::split(stream);
                self.clients.add(receiver, sender);
            }
            Event::Request(client, Frame::Message(request)) => self.request(client, request),
            Event::Request(client, Frame::Data(_, input)) => self.input(client, input),
            Event::Left(client) => match self.clients.remove(client) {
                true if client == LAUNCHER => self.stop(Error::cancelled(SIGHUP)),
                true => self.detach(),
                false => {}
            },
            Event::Ready(Ok(())) => self.release_early_output(),
            Event::Ready(Err(reason)) => self.kill(reason),
            Event::Output(output) => self.output(output),
            Event::OutputClosed => self.output_closed = true,
            Event::InputTaken(client) => self.clients.tell(client, Reply::InputTaken),
            Event::Exited(exit) => {
                self.exit = Some(exit);
                self.with_console(Console::dismiss);
            }
        }
    }

    fn request(&mut self, client: ClientId, request: Request) {
        let is_attached = self.clients.attached == Some(client);
        match request {
            Request::Attach(size) => self.attach(client, size),
            Request::Resize(size) if is_attached => {
                self.with_console(|console| console.resize(size));
                self.resize(size);
            }
            Request::EndOfInput if is_attached => self.type_in(Input::End),
            Request::Resize(_) | Request::EndOfInput => {}
            Request::Stop(reason) => {
                self.clients.awaiting_end.push(client);
                self.stop(reason);
            }
            Request::Allow(rules) => {
                if let Some(gateway) = &self.watched.gateway {
                    for rule in rules {
                        gateway.allow(rule);
                    }
                }
                self.clients.tell(client, Reply::Done);
            }
            Request::Describe => self
                .clients
                .tell(client, Reply::Description(self.describe())),
            Request::Transcript => self
                .clients
                .tell(client, Reply::Transcript(self.transcript.text())),
        }
    }

    fn describe(&self) -> Running {
        let state = match &self.console {
            _ if self.stopping.is_some() => State::Stopping,
            None => State::Unattended,
            Some(console) if console.is_frozen() => State::Frozen,
            Some(_) if self.clients.attached.is_some() => State::Attached,
            Some(_) => State::Detached,
        };
        let waiting = self
            .watched
            .gateway
            .as_ref()
            .map(Gateway::waiting)
            .unwrap_or_default();
        Running {
            state,
            waiting,
            ..self.description.clone()
        }
    }

    /// Hands the launcher the agent's streams, or lets it go if the session is for the background.
    fn release_early_output(&mut self) {
        let Some(early) = self.early.take() else {
            return;
        };
        let failed_to_start = self.stopping.is_some() || self.exit.is_some();
        if matches!(self.mode, Mode::Background(_)) && !failed_to_start {
            self.detach();
        } else {
            self.clients.tell_attached(Reply::Attached);
            self.with_console(|console| console.attach(None));
        }
        for output in early {
            self.output(output);
        }
    }

    fn attach(&mut self, client: ClientId, size: Size) {
        if self.console.is_none() || self.early.is_some() {
            let refusal = Kind::Usage
                .error("that session has no terminal to attach to")
                .hint("`ramekin logs` prints its output, and `ramekin shell SESSION` opens a shell in it");
            return self.clients.tell(client, Reply::Refused(refusal));
        }
        self.detach();
        self.clients.attached = Some(client);
        self.clients.tell(client, Reply::Attached);
        self.with_console(|console| console.attach(Some(size)));
        self.resize(size);
        self.tell_gateway();
    }

    fn detach(&mut self) {
        self.with_console(Console::detach);
        self.apply_effects();
        self.clients.tell_attached(Reply::Detached);
        self.clients.attached = None;
        self.tell_gateway();
    }

    fn tell_gateway(&self) {
        if let Some(gateway) = &self.watched.gateway {
            gateway.set_attended(match (&self.console, self.clients.attached) {
                (None, _) => Attendance::Nobody,
                (Some(_), None) => Attendance::Detached,
                (Some(_), Some(_)) => Attendance::Terminal,
            });
        }
    }

    fn resize(&mut self, size: Size) {
        self.transcript.size = Some(size);
        self.process
            .request(async move |container| container.resize(size.rows, size.columns).await);
    }

    fn input(&mut self, client: ClientId, input: Bytes) {
        if self.clients.attached != Some(client) {
            return;
        }
        let Some(console) = &mut self.console else {
            return self.type_in(Input::Bytes(input, Some(client)));
        };
        let before_detach = strip_control_key(&input, b'\\');
        let keys = input.slice_ref(before_detach.unwrap_or(&input));
        if strip_control_key(&keys, b'z').is_some() {
            self.process.request(async |container| {
                tokio::time::sleep(RESUME_DELAY).await;
                container.signal("CONT").await
            });
        }
        if console.input(&keys) {
            self.type_in(Input::Bytes(keys, Some(client)));
        } else {
            self.clients.tell(client, Reply::InputTaken);
        }
        if before_detach.is_some() {
            self.detach();
        }
    }

    /// The queue fills only with answers to an agent that asks its terminal without listening.
    fn type_in(&self, input: Input) {
        if let Err(full) = self.process.input.try_send(input)
            && let Input::Bytes(_, Some(client)) = full.into_inner()
        {
            self.clients.tell(client, Reply::InputTaken);
        }
    }

    fn output(&mut self, output: Output) {
        if let Some(early) = &mut self.early {
            return early.push(output);
        }
        self.transcript.record(&output.bytes);
        match &mut self.console {
            Some(console) => console.output(output),
            None => self.show(output),
        }
    }

    fn show(&self, output: Output) {
        if let Some(client) = self.clients.attached {
            self.clients.send(
                client,
                Frame::Data(output.channel, output.bytes),
                output.permit,
            );
        }
    }

    fn ask(&mut self, question: Question) {
        if self.stopping.is_none() {
            self.with_console(|console| console.ask(question));
        }
    }

    async fn alert(&mut self, alert: Alert) {
        match alert {
            // The screen is the agent's now, and the guard repeats these at the end.
            Alert::Notice(_) => {}
            Alert::MaskReplaced(path) => self.freeze(path).await,
        }
    }

    async fn freeze(&mut self, path: PathBuf) {
        let frozen = match &self.console {
            Some(console) => console.is_frozen() || self.process.container.pause().await.is_ok(),
            None => false,
        };
        if frozen && self.stopping.is_none() {
            self.ask(Question::Mask(path));
        } else {
            self.kill(mask_lost(&path));
        }
    }

    fn apply_effects(&mut self) {
        for effect in self
            .console
            .as_mut()
            .map(Console::take_effects)
            .unwrap_or_default()
        {
            match effect {
                Effect::Show(output) => self.show(output),
                Effect::Type(keys) => self.type_in(Input::Bytes(keys.into(), None)),
                Effect::MaskAnswered(path, false) => self.kill(mask_lost(&path)),
                Effect::MaskAnswered(..)
                    if self.console.as_ref().is_some_and(Console::is_frozen) => {}
                Effect::MaskAnswered(..) => self
                    .process
                    .request(async |container| container.unpause().await),
            }
        }
    }

    fn tick(&mut self) {
        self.with_console(Console::tick);
        self.watched.home.sync();
    }

    /// Lets the agent end by itself. Teardown kills what is left after the grace period.
    fn stop(&mut self, reason: Error) {
        let signal = match &self.console {
            Some(console) if console.is_frozen() => "KILL",
            // An interactive shell heeds nothing else.
            Some(_) => "HUP",
            None if reason == Error::cancelled(SIGINT) => "INT",
            None => "TERM",
        };
        self.end(reason, signal);
    }

    fn kill(&mut self, reason: Error) {
        self.end(reason, "KILL");
    }

    fn end(&mut self, reason: Error, signal: &'static str) {
        self.stopping.get_or_insert((reason, Instant::now()));
        self.with_console(Console::dismiss);
        self.process
            .request(async move |container| container.signal(signal).await);
    }

    fn with_console(&mut self, act: impl FnOnce(&mut Console)) {
        if let Some(console) = &mut self.console {
            act(console);
        }
    }
}

async fn next<T>(receiver: &mut Option<mpsc::UnboundedReceiver<T>>) -> Option<T> {
    match receiver {
        Some(receiver) => receiver.recv().await,
        None => pending().await,
    }
}

fn mask_lost(path: &Path) -> Error {
    Kind::Conflict
        .error(format!(
            "the session was ended: {} was replaced on the host, which lifts its mask",
            path.display()
        ))
        .hint("start again to hide it; the agent's work and history are kept")
}
