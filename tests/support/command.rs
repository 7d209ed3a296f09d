//! A command that is about to run on a test's host.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;

use super::output::Placeholders;
use super::{Output, Process, Terminal, User};

#[must_use]
pub struct Command {
    inner: std::process::Command,
    stdin: Vec<u8>,
    placeholders: Placeholders,
}

impl Command {
    pub(super) fn new(program: impl AsRef<OsStr>, user: User, placeholders: Placeholders) -> Self {
        let mut inner = std::process::Command::new(program);
        inner.env_clear();
        if user != User::current() {
            inner.uid(user.uid).gid(user.gid);
        }
        detach_from_terminal(&mut inner);
        Self {
            inner,
            stdin: Vec::new(),
            placeholders,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(args);
        self
    }

    /// Has the stand-in agent run `script`. Later arguments are its `$0`, `$1` and so on.
    pub fn script(self, script: &str) -> Self {
        self.args(["--", "-c", script])
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.inner.envs(variables);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.inner.env_remove(name);
        self
    }

    /// Starts in `path`, which is absolute or starts at the workspace.
    pub fn dir(mut self, path: impl AsRef<Path>) -> Self {
        let start = self.inner.get_current_dir().unwrap_or(Path::new("/"));
        let path = start.join(path);
        self.inner.current_dir(path);
        self
    }

    /// What [`run`](Self::run) pipes in.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Runs to the end on pipes.
    #[track_caller]
    pub fn run(mut self) -> Output {
        let stdin = std::mem::take(&mut self.stdin);
        let mut process = self.spawn();
        process.finish_stdin(stdin);
        process.wait()
    }

    /// Starts on pipes, with stdin left open.
    pub fn spawn(self) -> Process {
        Process::start(self.inner, self.placeholders)
    }

    /// Starts on a terminal of 24 rows and 100 columns.
    pub fn terminal(self) -> Terminal {
        self.terminal_sized(24, 100)
    }

    pub fn terminal_sized(mut self, rows: u16, columns: u16) -> Terminal {
        if !self.inner.get_envs().any(|(name, _)| name == "TERM") {
            self.inner.env("TERM", "xterm-256color");
        }
        Terminal::start(self.inner, rows, columns, self.placeholders)
    }

    pub fn into_std(self) -> std::process::Command {
        self.inner
    }
}

/// Puts the child in a session of its own, whose terminal is its stdin if that is one. It can then
/// never prompt on the developer's.
#[allow(unsafe_code)]
fn detach_from_terminal(command: &mut std::process::Command) {
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            let stdin = rustix::stdio::stdin();
            if rustix::termios::isatty(stdin) {
                rustix::process::ioctl_tiocsctty(stdin)?;
            }
            Ok(())
        });
    }
}
