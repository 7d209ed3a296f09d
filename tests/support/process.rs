//! A command that is running on pipes.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal};

use super::Output;
use super::output::Placeholders;
use super::wait::poll;

/// A child that is killed if the test ends first.
pub(super) struct Child(pub(super) std::process::Child);

impl Child {
    pub(super) fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub(super) fn status(&mut self) -> Option<i32> {
        let status = self.0.try_wait().unwrap()?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Everything read from a pipe so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }
}

pub struct Process {
    child: Child,
    stdout: Capture,
    stderr: Capture,
    placeholders: Placeholders,
}

impl Process {
    pub(super) fn start(mut command: Command, placeholders: Placeholders) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            stdout: Capture::start(child.stdout.take().unwrap()),
            stderr: Capture::start(child.stderr.take().unwrap()),
            child: Child(child),
            placeholders,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.0.id()
    }

    pub fn signal(&self, signal: Signal) {
        self.child.signal(signal);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.status().is_none()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let stdin = self.child.0.stdin.as_mut().unwrap();
        stdin.write_all(bytes.as_ref()).unwrap();
    }

    /// Sends the last of the input, which the command is free not to read, and closes it.
    pub fn finish_stdin(&mut self, bytes: Vec<u8>) {
        let mut stdin = self.child.0.stdin.take().unwrap();
        thread::spawn(move || stdin.write_all(&bytes));
    }

    pub fn stdout(&self) -> String {
        self.placeholders.apply(&self.stdout.bytes())
    }

    pub fn stderr(&self) -> String {
        self.placeholders.apply(&self.stderr.bytes())
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) -> &Self {
        self.wait_for_text(&self.stdout, text)
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) -> &Self {
        self.wait_for_text(&self.stderr, text)
    }

    /// Waits for the command to end and for its output to be closed. stdin stays open.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let status = poll(|| {
            let closed = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
            self.child.status().filter(|_| closed)
        });
        let Some(status) = status else {
            panic!(
                "the command did not end\n{}{}",
                self.stdout(),
                self.stderr()
            );
        };
        Output {
            status,
            stdout: self.stdout(),
            stderr: self.stderr(),
            raw_stdout: self.stdout.bytes(),
        }
    }

    #[track_caller]
    fn wait_for_text(&self, stream: &Capture, text: &str) -> &Self {
        let found = || self.placeholders.apply(&stream.bytes()).contains(text);
        poll(|| (stream.reader.is_finished() || found()).then_some(()));
        assert!(
            found(),
            "{text:?} never came\n{}{}",
            self.stdout(),
            self.stderr()
        );
        self
    }
}
