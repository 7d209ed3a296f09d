//! A socket in front of the engine, which can hold a request, refuse it, or go away.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;

use crate::support::{TestHost, wait_until};

const CONFLICT: &str = "HTTP/1.1 409 Conflict\r\nConnection: close\r\n\r\n\
                        {\"message\": \"removal of the container is already in progress\"}";

#[derive(Default)]
struct State {
    to_hold: Option<&'static str>,
    holding: bool,
    to_refuse: Option<&'static str>,
    clients: Vec<Weak<UnixStream>>,
}

#[derive(Clone)]
pub struct Socket {
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

impl Socket {
    /// Makes `host` reach the engine through a new one.
    pub fn before(host: TestHost) -> (TestHost, Self) {
        let socket = Self {
            path: host.root().join("engine.sock"),
            state: Arc::default(),
        };
        let listener = UnixListener::bind(&socket.path).unwrap();
        host.own(&socket.path);
        let server = socket.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                server.state().clients.push(Arc::downgrade(&client));
                let server = server.clone();
                thread::spawn(move || server.serve(&client));
            }
        });
        let address = format!("unix://{}", socket.path.display());
        (host.env("DOCKER_HOST", address), socket)
    }

    /// Holds the next request that has `text`, until [`Self::release`].
    pub fn hold(&self, text: &'static str) {
        self.state().to_hold = Some(text);
    }

    pub fn wait_until_holding(&self) {
        wait_until("a request is held", || self.state().holding);
    }

    pub fn release(&self) {
        self.state().holding = false;
    }

    pub fn refuse(&self, text: Option<&'static str>) {
        self.state().to_refuse = text;
    }

    pub fn stop_listening(&self) {
        fs_err::rename(&self.path, self.path.with_extension("away")).unwrap();
    }

    pub fn listen_again(&self) {
        fs_err::rename(self.path.with_extension("away"), &self.path).unwrap();
    }

    pub fn cut_connections(&self) {
        for client in self.state().clients.iter().filter_map(Weak::upgrade) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, client: &Arc<UnixStream>) -> io::Result<()> {
        let address = std::env::var("DOCKER_HOST").unwrap();
        let mut engine = UnixStream::connect(address.strip_prefix("unix://").unwrap())?;
        let (mut replies, receiver) = (engine.try_clone()?, Arc::clone(client));
        thread::spawn(move || {
            let _ = io::copy(&mut replies, &mut &*receiver);
            receiver.shutdown(Shutdown::Both)
        });
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = (&**client).read(&mut buffer) {
            let request = String::from_utf8_lossy(&buffer[..length]);
            let mut state = self.state();
            if state.to_refuse.is_some_and(|text| request.contains(text)) {
                (&**client).write_all(CONFLICT.as_bytes())?;
                break;
            }
            let held = state
                .to_hold
                .take_if(|text| request.contains(*text))
                .is_some();
            state.holding |= held;
            drop(state);
            wait_until("the request is released", || !held || !self.state().holding);
            engine.write_all(&buffer[..length])?;
        }
        engine.shutdown(Shutdown::Write)
    }
}
