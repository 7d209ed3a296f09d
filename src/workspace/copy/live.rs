//! The thread that looks after a copy while its session runs.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{
    Held, Next, Pace, Side, Status, Synchroniser, pool, requests,
    watcher::{Event, Watcher},
};
use crate::error::{Error, Kind, Result};

/// A round starts once the events have stopped for this long, or have gone on for the longer time.
const QUIET: Duration = Duration::from_millis(8);
const LONGEST_WAIT: Duration = Duration::from_millis(150);

/// Watching starts after the container has, so that the two do not compete for the processor.
const START: Duration = Duration::from_millis(250);

/// In the middle of a checkout, a change looks held until its commit arrives.
const HELD_PAUSE: Duration = Duration::from_millis(400);

/// Whoever waits for a change to cross is let go after this, even if something else is stuck.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

const AFTER_ERROR: Duration = Duration::from_secs(1);

/// How often to look without an event: the shortest time between looks, and how many times the last
/// look's cost must pass.
type Rate = (Duration, u32);
const WHEN_IDLE: Rate = (Duration::from_secs(5), 2000);
const WITHOUT_WATCHES: Rate = (Duration::from_millis(200), 10);
/// A VM's share may tell of a write only when the file is closed.
const WHILE_ACTIVE: Rate = (Duration::from_millis(500), 50);

/// What the session tells the thread.
pub enum Command {
    Event(Event),
    /// The agent has printed something, so it may be writing too.
    Active,
    /// With whether later changes to the same files are approved too. `None` is all that is held.
    Approve(Option<BTreeSet<Held>>, bool),
    Share(Vec<PathBuf>),
    /// The user's answer to a request of the agent's.
    Answer(requests::Request, bool),
    /// Gets an answer once all earlier commands have taken effect.
    Flush(Box<dyn FnOnce() + Send>),
    Finish,
}

/// What the thread tells the session.
pub enum Message {
    /// The copy is up to date, with what the user should know; or why it is not.
    Ready(Result<Vec<String>>),
    /// All that waits for a yes, once some of it is new. If none, an open question is obsolete.
    Held(BTreeSet<Held>),
    Request(requests::Request),
    /// Nothing crosses any longer.
    Stopped(Error),
}

pub struct Live {
    pub commands: mpsc::Sender<Command>,
    thread: JoinHandle<Vec<String>>,
}

impl Live {
    /// `is_own` unless the copy is a mission's, which outlasts this session.
    pub fn start(
        open: impl FnOnce() -> Result<Synchroniser> + Send + 'static,
        is_own: bool,
        mut tell: impl FnMut(Message) + Send + 'static,
    ) -> Self {
        let (commands, inbox) = mpsc::channel();
        let events = commands.clone();
        let thread = thread::spawn(move || {
            let mut synchroniser = match open().and_then(prepare) {
                Ok(synchroniser) => synchroniser,
                Err(error) => {
                    tell(Message::Ready(Err(error)));
                    return Vec::new();
                }
            };
            tell(Message::Ready(Ok(synchroniser.take_launch_notices())));
            let mut keeper = Loop::new(synchroniser, &mut tell);
            keeper.run(&inbox, events);
            keeper.finish(is_own)
        });
        Self { commands, thread }
    }

    /// Call this once the container has stopped. Returns what the user should know.
    pub fn finish(self) -> Vec<String> {
        let _ = self.commands.send(Command::Finish);
        let crashed =
            || vec!["carrying changes failed; the next launch names what did not cross".into()];
        self.thread.join().unwrap_or_else(|_| crashed())
    }
}

fn prepare(mut synchroniser: Synchroniser) -> Result<Synchroniser> {
    if synchroniser.copy.record.status == Status::Filling {
        synchroniser.fill(false, &|_, _| ())?;
        pool::note_kept_out(
            &synchroniser.original.storage,
            &synchroniser.report.kept_out,
        )?;
        synchroniser.copy.set_status(Status::Open)?;
    } else if !synchroniser.copy.record.isolated {
        // Between a mission's steps, the user may have changed things.
        synchroniser.round(Pace::Now)?;
    }
    requests::clear(&synchroniser.copy)?;
    Ok(synchroniser)
}

struct Loop<'a> {
    synchroniser: Synchroniser,
    tell: &'a mut dyn FnMut(Message),
    watcher: Option<Watcher>,
    /// When the next round is due, and when it was first wanted.
    round: Option<(Instant, Instant)>,
    /// When both sides were last looked at without an event, and the copy by itself.
    looked: (Instant, Instant),
    look_cost: Duration,
    is_active: bool,
    /// What is held and not yet asked about, and since when.
    unasked: Option<(BTreeSet<Held>, Instant)>,
    asked: BTreeSet<Held>,
    flushes: Vec<(Instant, Box<dyn FnOnce() + Send>)>,
}

impl<'a> Loop<'a> {
    fn new(synchroniser: Synchroniser, tell: &'a mut dyn FnMut(Message)) -> Self {
        let now = Instant::now();
        Self {
            synchroniser,
            tell,
            watcher: None,
            round: None,
            looked: (now, now),
            look_cost: Duration::ZERO,
            is_active: false,
            unasked: None,
            asked: BTreeSet::new(),
            flushes: Vec::new(),
        }
    }

    fn carries(&self) -> bool {
        !self.synchroniser.copy.record.isolated && self.synchroniser.report.stopped.is_none()
    }

    fn run(&mut self, inbox: &mpsc::Receiver<Command>, events: mpsc::Sender<Command>) {
        let (start, mut events) = (Instant::now() + START, Some(events));
        loop {
            let due = self
                .next_due()
                .min(events.as_ref().map_or(far(), |_| start));
            match inbox.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(Command::Finish) | Err(RecvTimeoutError::Disconnected) => return,
                Ok(command) => self.obey(command),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(events) = events.take_if(|_| Instant::now() >= start) {
                let mut watcher =
                    Watcher::new(move |event| drop(events.send(Command::Event(event))));
                watcher.want(vec![self.synchroniser.copy.requests()]);
                self.watcher = Some(watcher);
                self.synchroniser.look_everywhere();
                self.want_round(Duration::ZERO);
            }
            self.work();
        }
    }

    fn look_due(&self) -> (Instant, Instant) {
        let after =
            |last: Instant, (shortest, factor): Rate| last + shortest.max(self.look_cost * factor);
        let is_partial = self.watcher.as_ref().is_some_and(|it| it.is_partial);
        let both = after(
            self.looked.0,
            if is_partial {
                WITHOUT_WATCHES
            } else {
                WHEN_IDLE
            },
        );
        (
            both,
            if self.is_active {
                after(self.looked.1, WHILE_ACTIVE)
            } else {
                both
            },
        )
    }

    fn next_due(&self) -> Instant {
        if self.watcher.as_ref().is_some_and(Watcher::is_behind) {
            return Instant::now();
        }
        let (both, copy) = self.look_due();
        let round = self.round.map(|(due, _)| due);
        let question = self.unasked.as_ref().map(|(_, since)| *since + HELD_PAUSE);
        round
            .into_iter()
            .chain(question)
            .fold(both.min(copy), Instant::min)
    }

    fn want_round(&mut self, pause: Duration) {
        let now = Instant::now();
        let first = self.round.map_or(now, |(_, first)| first);
        self.round = Some(((now + pause).min(first + LONGEST_WAIT.max(pause)), first));
    }

    fn obey(&mut self, command: Command) {
        let mut pause = Duration::ZERO;
        match command {
            Command::Event(Event::At(path, is_new)) => {
                if let Some(watcher) = self.watcher.as_mut().filter(|_| is_new) {
                    watcher.forget(&path);
                }
                self.synchroniser.hint(&path, is_new);
                pause = QUIET;
            }
            Command::Event(Event::Overflow) => self.synchroniser.look_everywhere(),
            Command::Active => return self.is_active = true,
            Command::Approve(held, from_now_on) => {
                let held = held.unwrap_or_else(|| self.synchroniser.held());
                self.synchroniser.approve(held, from_now_on);
            }
            Command::Share(paths) => self.share(&paths),
            Command::Answer(request, is_granted) => {
                if is_granted {
                    self.share(std::slice::from_ref(&request.path));
                }
                let copy = self.synchroniser.copy.clone();
                self.flushes.push((
                    Instant::now(),
                    Box::new(move || request.answer(&copy, is_granted)),
                ));
            }
            Command::Flush(done) => self.flushes.push((Instant::now(), done)),
            Command::Finish => {}
        }
        self.want_round(pause);
    }

    fn share(&mut self, paths: &[PathBuf]) {
        if let Err(error) = self.synchroniser.share(paths) {
            self.synchroniser.report.errors.push(error);
        }
    }

    fn work(&mut self) {
        let now = Instant::now();
        if let Some(watcher) = self.watcher.as_mut().filter(|it| it.is_behind()) {
            for dir in watcher.catch_up() {
                self.synchroniser.hint(&dir.join("any"), false);
            }
            self.want_round(QUIET);
        }
        let (both, copy) = self.look_due();
        if now >= both.min(copy) {
            let sides = if now >= both {
                &Side::BOTH[..]
            } else {
                &[Side::Copy]
            };
            if self.carries() {
                for side in sides {
                    self.synchroniser.look_at(*side);
                }
            }
            self.want_round(Duration::ZERO);
            self.run_round();
            self.look_cost = now.elapsed().min(Duration::from_secs(1));
            self.looked = (if now >= both { now } else { self.looked.0 }, now);
            self.is_active = false;
        } else if self.round.is_some_and(|(due, _)| now >= due) {
            self.run_round();
        }
        if let Some((held, _)) = self
            .unasked
            .take_if(|(_, since)| since.elapsed() >= HELD_PAUSE)
        {
            self.asked.extend(held.iter().cloned());
            (self.tell)(Message::Held(held));
        }
    }

    fn run_round(&mut self) {
        self.round = None;
        for request in requests::take(&self.synchroniser) {
            (self.tell)(Message::Request(request));
        }
        let next = if self.carries() {
            self.synchroniser.round(Pace::Patient)
        } else {
            Ok(Next::Rest)
        };
        let is_due = |(since, _): &mut (Instant, _)| {
            next == Ok(Next::Rest) || since.elapsed() > FLUSH_TIMEOUT
        };
        self.flushes
            .extract_if(.., is_due)
            .for_each(|(_, done)| done());
        match next {
            Ok(Next::Rest) => {}
            Ok(Next::Again(pause)) => self.want_round(pause),
            Err(error) if matches!(error.kind, Kind::Conflict | Kind::Usage) => {
                self.synchroniser.report.stopped = Some(error.clone());
                (self.tell)(Message::Stopped(error));
                self.want_round(Duration::ZERO);
            }
            Err(_) => self.want_round(AFTER_ERROR),
        }
        if self.carries()
            && let Some(watcher) = &mut self.watcher
        {
            watcher.want(self.synchroniser.take_directories());
        }
        self.follow_held();
    }

    fn follow_held(&mut self) {
        let held = self.synchroniser.held();
        if held.is_empty() && !self.asked.is_empty() {
            (self.tell)(Message::Held(BTreeSet::new()));
        }
        self.asked.retain(|it| held.contains(it));
        if held.is_subset(&self.asked) {
            self.unasked = None;
        } else if self
            .unasked
            .as_ref()
            .is_none_or(|(earlier, _)| *earlier != held)
        {
            self.unasked = Some((held, Instant::now()));
        }
    }

    fn finish(mut self, is_own: bool) -> Vec<String> {
        let notices = self.synchroniser.finish(is_own);
        // Freeing a large baseline takes milliseconds, which an exit need not wait for.
        let synchroniser = self.synchroniser;
        thread::spawn(move || drop(synchroniser));
        notices
    }
}

fn far() -> Instant {
    Instant::now() + Duration::from_hours(24)
}
