//! A command that is running on a terminal, and that terminal's screen.

use std::num::NonZero;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::termios::{self, LocalModes, Termios, Winsize};

use super::output::Placeholders;
use super::process::Child;
use super::wait::poll;

pub mod key {
    pub const ENTER: &str = "\r";
    pub const ESCAPE: &str = "\x1b";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const CTRL_C: &str = "\x03";
    pub const CTRL_D: &str = "\x04";
    pub const CTRL_P: &str = "\x10";
    pub const CTRL_Q: &str = "\x11";
    pub const CTRL_Z: &str = "\x1a";
}

struct Display {
    parser: vt100::Parser,
    transcript: Vec<u8>,
}

impl Display {
    /// Shows whatever is waiting to be read.
    fn refresh(&mut self, master: &OwnedFd) {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = rustix::io::read(master, &mut buffer) {
            let bytes = &buffer[..length];
            self.parser.process(bytes);
            self.transcript.extend(bytes);
            // Full-screen programs stall until they are told where the cursor is.
            if memchr::memmem::find(bytes, b"\x1b[6n").is_some() {
                let (row, column) = self.parser.screen().cursor_position();
                let report = format!("\x1b[{};{}R", row + 1, column + 1);
                let _ = rustix::io::write(master, report.as_bytes());
            }
        }
    }
}

pub struct Terminal {
    child: Child,
    /// Gone once the terminal is hung up.
    master: Option<Arc<OwnedFd>>,
    /// Held so that the terminal's settings outlive the command.
    slave: OwnedFd,
    original: Termios,
    display: Arc<Mutex<Display>>,
    placeholders: Placeholders,
}

impl Terminal {
    pub(super) fn start(
        mut command: Command,
        rows: u16,
        columns: u16,
        placeholders: Placeholders,
    ) -> Self {
        let (master, slave) = open_pty();
        set_size(&master, rows, columns);
        let original = termios::tcgetattr(&slave).unwrap();
        let stream = || slave.try_clone().unwrap();
        command.stdin(stream()).stdout(stream()).stderr(stream());
        let terminal = Self {
            child: Child(command.spawn().unwrap()),
            master: Some(Arc::new(master)),
            slave,
            original,
            display: Arc::new(Mutex::new(Display {
                parser: vt100::Parser::new(nonzero(rows), nonzero(columns), 0),
                transcript: Vec::new(),
            })),
            placeholders,
        };
        terminal.keep_reading();
        terminal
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

    pub fn send(&mut self, keys: impl AsRef<[u8]>) -> &mut Self {
        let mut keys = keys.as_ref();
        let sent = poll(|| {
            while !keys.is_empty() {
                match rustix::io::write(self.master(), keys) {
                    Err(Errno::AGAIN) => return None,
                    written => keys = &keys[written.unwrap()..],
                }
            }
            Some(())
        });
        assert!(sent.is_some(), "nothing reads the keys\n{}", self.screen());
        self
    }

    pub fn send_line(&mut self, line: &str) -> &mut Self {
        self.send(line).send(key::ENTER)
    }

    pub fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        self.display()
            .parser
            .screen_mut()
            .set_size(nonzero(rows), nonzero(columns));
        set_size(self.master(), rows, columns);
        self
    }

    /// Closes the window, as a dropped ssh connection does.
    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    /// The text that is visible now.
    pub fn screen(&self) -> String {
        self.placeholders.apply(self.cells().contents().as_bytes())
    }

    /// The screen with its colours, cursor and modes.
    pub fn cells(&self) -> vt100::Screen {
        self.display().parser.screen().clone()
    }

    /// Everything written so far, escape sequences included.
    pub fn transcript(&self) -> String {
        self.placeholders.apply(&self.display().transcript)
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Waits for the screen's text to pass a test. Fails at once if the command ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, test: impl Fn(&str) -> bool) -> &mut Self {
        let passed = poll(|| {
            let ended = !self.is_running();
            let passed = test(&self.screen());
            (passed || ended).then_some(passed)
        });
        assert!(
            passed == Some(true),
            "the screen never showed {what:?}\n{}",
            self.screen()
        );
        self
    }

    /// Waits for the command to end, and returns its status as a shell reports it.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let Some(status) = poll(|| self.child.status()) else {
            panic!("the command did not end\n{}", self.screen());
        };
        status
    }

    /// [`wait`](Self::wait) with no polling and no limit, for timing.
    pub fn block(&mut self) -> i32 {
        self.child.0.wait().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn exits_with(&mut self, status: i32) -> &mut Self {
        assert_eq!(self.wait(), status, "\n{}", self.screen());
        self
    }

    pub fn is_raw(&self) -> bool {
        let settings = termios::tcgetattr(&self.slave).unwrap();
        !settings.local_modes.contains(LocalModes::ICANON)
    }

    /// The line settings and the screen's modes are as the command found them.
    #[track_caller]
    pub fn assert_restored(&self) {
        let modes = |t: &Termios| {
            (
                t.input_modes,
                t.output_modes,
                t.control_modes,
                t.local_modes,
            )
        };
        let now = termios::tcgetattr(&self.slave).unwrap();
        assert_eq!(modes(&now), modes(&self.original));
        let screen = self.cells();
        assert!(!screen.alternate_screen(), "left on the alternate screen");
        assert!(!screen.hide_cursor(), "the cursor is left hidden");
        assert!(!screen.bracketed_paste(), "bracketed paste is left on");
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    }

    fn master(&self) -> &OwnedFd {
        self.master.as_ref().expect("the terminal was hung up")
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        let mut display = self.display.lock().unwrap();
        if let Some(master) = &self.master {
            display.refresh(master);
        }
        display
    }

    /// A command blocks when its output is not read, whatever the test is waiting for.
    fn keep_reading(&self) {
        const TICK: Timespec = Timespec {
            tv_sec: 0,
            tv_nsec: 50_000_000,
        };
        let master = Arc::downgrade(self.master.as_ref().unwrap());
        let display = Arc::clone(&self.display);
        thread::spawn(move || {
            while let Some(master) = master.upgrade() {
                let _ =
                    rustix::event::poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&TICK));
                display.lock().unwrap().refresh(&master);
            }
        });
    }
}

fn open_pty() -> (OwnedFd, OwnedFd) {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    // `openpt` cannot set close-on-exec everywhere, and a copy that leaked into another test's
    // child would keep this terminal from hanging up.
    let master = rustix::fs::open("/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty()).unwrap();
    rustix::pty::grantpt(&master).unwrap();
    rustix::pty::unlockpt(&master).unwrap();
    let name = rustix::pty::ptsname(&master, Vec::new()).unwrap();
    let slave = rustix::fs::open(name, flags, Mode::empty()).unwrap();
    // A user's terminal is their own, and they may open it again by name.
    let owner = rustix::fs::Uid::from_raw(super::User::ordinary().uid);
    rustix::fs::fchown(&slave, Some(owner), None).unwrap();
    (master, slave)
}

fn set_size(master: &OwnedFd, rows: u16, columns: u16) {
    let size = Winsize {
        ws_row: rows,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    termios::tcsetwinsize(master, size).unwrap();
}

fn nonzero(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}
