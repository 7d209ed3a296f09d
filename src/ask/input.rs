//! The prompt: what was typed, and what comes on stdin.
//!
//! CI runners and other programs often leave stdin open and never write to it, so it cannot simply
//! be read to its end. Nor can it be given up on soon, since `make | tail` is silent until it is done.

use std::{
    io::{self, IsTerminal, Read},
    os::unix::process::parent_id,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::FileType,
    io::Errno,
};

use crate::{
    error::{Error, Kind, Result},
    workspace::paths,
};

pub const MAX_PROMPT_BYTES: usize = 16 << 20;

/// How long stdin may be silent before the user hears of it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stdin {
    Ignore,
    /// Read it if something is being piped in.
    IfFed,
    /// Read it to its end, even from a terminal.
    Wait,
}

pub struct Input {
    pub text: String,
    /// For a stdin that was given up on: whether something has come since.
    came_late: Option<Arc<AtomicBool>>,
}

impl Input {
    /// `typed`, and then stdin after an empty line. `limit` bounds the wait for it.
    pub fn read(
        typed: &str,
        stdin: Stdin,
        limit: Option<Duration>,
        notify: &dyn Fn(&str),
    ) -> Result<Self> {
        let mut input = Self {
            text: typed.into(),
            came_late: None,
        };
        let piped = match (stdin, io::stdin().is_terminal()) {
            (Stdin::Ignore, _) | (Stdin::IfFed, true) => Vec::new(),
            (Stdin::Wait, true) => {
                notify("reading from the terminal; Ctrl-D ends the text");
                read_stdin(&AtomicBool::default())?
            }
            (_, false) => input.await_stdin(stdin, limit, notify)?,
        };
        if !typed.is_empty() && !piped.is_empty() {
            input.text.push_str("\n\n");
        }
        input.text.push_str(&String::from_utf8_lossy(&piped));
        Ok(input)
    }

    /// Fails if the prompt has turned out to be incomplete, so that its answer is not trusted.
    pub fn confirm_whole(&self) -> Result<()> {
        if self
            .came_late
            .iter()
            .any(|late| late.load(Ordering::SeqCst))
        {
            return Err(Kind::Io
                .error("input came on stdin after the agent had been started without it")
                .hint("`--wait-stdin` waits for it, and `--no-stdin` ignores it"));
        }
        Ok(())
    }

    fn await_stdin(
        &mut self,
        stdin: Stdin,
        limit: Option<Duration>,
        notify: &dyn Fn(&str),
    ) -> Result<Vec<u8>> {
        let begun = Arc::new(AtomicBool::default());
        let (sender, receiver) = mpsc::channel();
        thread::spawn({
            let begun = Arc::clone(&begun);
            move || sender.send(read_stdin(&begun))
        });
        if let Ok(piped) = receiver.recv_timeout(PATIENCE) {
            return piped;
        }
        if stdin == Stdin::IfFed && !begun.load(Ordering::SeqCst) && !has_producer() {
            notify(
                "stdin is open but nothing came, so going on without it (`--no-stdin` saves this wait)",
            );
            self.came_late = Some(begun);
            return Ok(Vec::new());
        }
        notify("waiting for the end of stdin (`--no-stdin` ignores it)");
        let limit = limit.unwrap_or(Duration::MAX);
        receiver
            .recv_timeout(limit.saturating_sub(PATIENCE))
            .unwrap_or_else(|_| Err(never_ended(limit)))
    }
}

/// Reads to the end, and sets `begun` at the first byte.
fn read_stdin(begun: &AtomicBool) -> Result<Vec<u8>> {
    let mut stdin = BlockingStdin.take(1);
    let mut bytes = Vec::new();
    if stdin.read_to_end(&mut bytes).map_err(unreadable)? > 0 {
        begun.store(true, Ordering::SeqCst);
        stdin.set_limit(MAX_PROMPT_BYTES as u64);
        stdin.read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if bytes.len() > MAX_PROMPT_BYTES {
        return Err(Kind::Usage
            .error(format!(
                "stdin holds more than {} MiB",
                MAX_PROMPT_BYTES >> 20
            ))
            .hint("save it in the workspace, and name the file in the prompt"));
    }
    Ok(bytes)
}

/// Stdin that waits even where a parent, as Node does, has made it non-blocking.
struct BlockingStdin;

impl Read for BlockingStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        loop {
            match rustix::io::read(&stdin, &mut *buffer) {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None)?,
                result => return Ok(result?),
            };
        }
    }
}

/// Whether a shell's pipeline feeds stdin. Without `/proc`, any pipe is taken for one.
fn has_producer() -> bool {
    let kind = rustix::fs::fstat(io::stdin()).map(|found| FileType::from_raw_mode(found.st_mode));
    if kind != Ok(FileType::Fifo) {
        return false;
    }
    let Ok(pipe) = fs_err::read_link("/proc/self/fd/0") else {
        return true;
    };
    let is_pipe = |descriptor: &PathBuf| fs_err::read_link(descriptor).is_ok_and(|to| to == pipe);
    // A shell keeps neither end of its pipelines, but a parent that leaves a pipe open holds it.
    let parents = paths::children(format!("/proc/{}/fd", parent_id()).as_ref());
    if !parents.is_empty() && !parents.iter().any(is_pipe) {
        return true;
    }
    // The parent may be a script at the end of the pipeline.
    let processes = paths::children("/proc".as_ref());
    processes
        .iter()
        .any(|process| is_pipe(&process.join("fd/1")))
}

fn never_ended(limit: Duration) -> Error {
    let limit = humantime::format_duration(limit);
    Kind::Timeout
        .error(format!("stdin did not end within {limit}"))
        .hint("allow more time with `--timeout`, or ignore it with `--no-stdin`")
}

#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
fn unreadable(cause: io::Error) -> Error {
    Kind::Io
        .error(format!("cannot read stdin: {cause}"))
        .hint("pipe in text or a file, or pass `--no-stdin`")
}
