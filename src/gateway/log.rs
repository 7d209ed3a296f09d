//! The record of a workspace's connections: hosts and counts, never what was sent.

use std::{
    collections::HashMap,
    fmt,
    io::{self, Write},
    path::{Path, PathBuf},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll, ready},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::pump::Connection;
use crate::{
    config::Endpoint,
    error::Result,
    store::{self, Store},
};

/// A file of this size replaces the one before it, so the log stays under twice as much.
const FILE_LIMIT: u64 = 512 << 10;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Allowed,
    /// Allowed, but it could not be reached.
    Failed,
    /// No rule allows it.
    Refused,
    Denied,
    Telemetry,
    /// It leads to a private address, which its rule does not cover.
    Private,
    /// The client went on to name another host.
    Cut,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entry {
    pub time: Timestamp,
    pub session: String,
    /// Counts the session's connections.
    pub number: u64,
    pub host: String,
    pub port: u16,
    pub verdict: Verdict,
    pub rule: Option<String>,
    /// In bytes. Known once the connection has closed.
    pub sent: Option<u64>,
    pub received: Option<u64>,
}

impl Entry {
    pub fn endpoint(&self) -> Option<Endpoint> {
        Some(Endpoint {
            host: self.host.parse().ok()?,
            port: self.port,
        })
    }
}

pub struct Log {
    files: [PathBuf; 2],
    session: String,
    count: AtomicU64,
}

impl Log {
    pub(super) fn new(store: &Store, workspace: &Path, session: &str) -> Self {
        Self {
            files: files(store, workspace),
            session: session.into(),
            count: AtomicU64::new(1),
        }
    }

    /// The connections of all the workspace's sessions, oldest first.
    pub fn read(store: &Store, workspace: &Path) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut places = HashMap::new();
        for path in files(store, workspace) {
            let bytes = store::optional(fs_err::read(path))?.unwrap_or_default();
            // A full disk can leave part of a line.
            let lines = bytes
                .split(|byte| *byte == b'\n')
                .flat_map(serde_json::from_slice::<Entry>);
            for entry in lines {
                let place = *places
                    .entry((entry.session.clone(), entry.number))
                    .or_insert(entries.len());
                match entries.get_mut(place) {
                    Some(opened) => *opened = entry,
                    None => entries.push(entry),
                }
            }
        }
        entries.sort_by_key(|entry| entry.time);
        Ok(entries)
    }

    pub(super) fn record(
        &self,
        endpoint: &Endpoint,
        verdict: Verdict,
        rule: Option<String>,
    ) -> Entry {
        let entry = Entry {
            time: Timestamp::now(),
            session: self.session.clone(),
            number: self.count.fetch_add(1, Ordering::Relaxed),
            host: endpoint.host.to_string(),
            port: endpoint.port,
            verdict,
            rule,
            sent: None,
            received: None,
        };
        self.append(&entry);
        entry
    }

    /// Records a connection now, and again with its byte counts when it closes.
    pub(super) fn meter(
        self: &Arc<Self>,
        connection: Connection,
        endpoint: &Endpoint,
        rule: String,
    ) -> Metered {
        Metered {
            connection,
            entry: self.record(endpoint, Verdict::Allowed, Some(rule)),
            log: self.clone(),
            sent: 0,
            received: 0,
        }
    }

    /// A log that cannot be written must not take the network with it.
    fn append(&self, entry: &Entry) {
        let [older, newer] = &self.files;
        let open = || {
            fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(newer)
        };
        let write = || -> io::Result<()> {
            let mut file = open().or_else(|_| {
                fs_err::create_dir_all(newer.parent().unwrap_or(newer))?;
                open()
            })?;
            file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())?;
            if file.metadata()?.len() >= FILE_LIMIT {
                fs_err::rename(newer, older)?;
            }
            Ok(())
        };
        let _ = write();
    }
}

fn files(store: &Store, workspace: &Path) -> [PathBuf; 2] {
    ["network.old.jsonl", "network.jsonl"].map(|name| store.workspace(workspace).join(name))
}

pub struct Metered {
    connection: Connection,
    log: Arc<Log>,
    entry: Entry,
    sent: u64,
    received: u64,
}

impl Metered {
    pub fn cut(mut self) {
        self.entry.verdict = Verdict::Cut;
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.entry.sent = Some(self.sent);
        self.entry.received = Some(self.received);
        self.log.append(&self.entry);
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.connection).poll_read(context, buffer))?;
        self.received += (buffer.filled().len() - before) as u64;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let length = ready!(Pin::new(&mut self.connection).poll_write(context, data))?;
        self.sent += length as u64;
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;

    #[test]
    fn the_log_keeps_the_latest_entries_within_its_limit() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(&Host {
            home: home.path().into(),
            ..Host::default()
        })
        .unwrap();
        let workspace = Path::new("/app");
        let log = Log::new(&store, workspace, "one");
        let name = ["a".repeat(60).as_str(); 4].join(".");
        let endpoint = Endpoint::parse(&name, Some(443)).unwrap();
        for _ in 0..5000 {
            log.record(&endpoint, Verdict::Refused, None);
        }
        let size: u64 = log
            .files
            .iter()
            .map(|path| fs_err::metadata(path).unwrap().len())
            .sum();
        assert!(size < 2 * FILE_LIMIT + 1024, "{size}");
        let entries = Log::read(&store, workspace).unwrap();
        assert!(entries.len() > 1000);
        assert_eq!(entries.iter().map(|entry| entry.number).max(), Some(5000));
    }
}
