//! A directory that ignores case, as a Mac's volume does: a FUSE mount over the directory itself.
//!
//! A child of the test binary serves it. Threads would not do: a process that dies with a file open
//! on its own mount waits for itself for ever, and a killed test could not unmount.

mod names;
mod requests;
mod volume;

use std::env;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};

use fuser::{Config, MountOption, SessionACL};
use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit, setrlimit, umask};

use requests::Requests;
use volume::Volume;

/// Names the directory, and makes the test binary its server.
const VARIABLE: &str = "RAMEKIN_TEST_CASE_BLIND";

/// Dropping it unmounts the directory, which keeps its files.
pub(super) struct Mount {
    server: Child,
    directory: PathBuf,
}

impl Mount {
    pub(super) fn over(directory: &Path) -> Self {
        let mut server = Command::new(env::current_exe().unwrap())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env(VARIABLE, directory)
            // Ctrl-C must end only the tests, so that the server is left to unmount.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ready = server.stdout.take().unwrap().read_exact(&mut [0]);
        let mount = Self {
            server,
            directory: directory.into(),
        };
        assert!(
            ready.is_ok(),
            "cannot mount {}: see what FUSE needs in docs/testing.md",
            directory.display()
        );
        mount
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // Waiting closes the server's stdin, upon which it unmounts, unless it has been killed.
        if !self.server.wait().is_ok_and(|status| status.success()) {
            let mut unmount = Command::new("fusermount3");
            let _ = unmount.arg("-uzq").arg(&self.directory).status();
        }
    }
}

/// The test binary's `main` is libtest's, so the server starts before it.
// SAFETY: the section holds pointers to C functions, which may ignore their arguments.
#[allow(unsafe_code)]
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = serve_if_asked;

extern "C" fn serve_if_asked() {
    if let Some(directory) = env::var_os(VARIABLE) {
        let served = serve(directory.as_ref()).inspect_err(|error| eprintln!("FUSE: {error}"));
        process::exit(served.is_err().into());
    }
}

/// Serves until stdin is closed.
fn serve(directory: &Path) -> io::Result<()> {
    // The kernel has applied the caller's mask already.
    umask(Mode::empty());
    // Each file that the kernel remembers takes a descriptor.
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit)?;

    let mut config = Config::default();
    config.acl = SessionACL::All;
    config.mount_options = vec![MountOption::DefaultPermissions];
    let requests = Requests::new(Volume::open(directory)?);
    let mut session = fuser::Session::new(requests, directory, &config)?;
    let mut unmounter = session.unmount_callable();
    // Not joined, which would wait for whatever still has a file open.
    std::thread::spawn(move || session.run());
    let waited = writeln!(io::stdout()).and_then(|()| io::stdin().read_to_end(&mut Vec::new()));
    unmounter.unmount().and(waited.map(drop))
}
