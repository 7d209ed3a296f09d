//! The ways in which a session ends.

use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;

use super::Session;
use crate::{
    error::{Error, Result},
    session::supervisor::console::Console,
};

/// How long a signalled agent has to save its state before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// The statuses of an agent that SIGKILL or SIGTERM ended.
const KILLED: u8 = 137;
const TERMINATED: u8 = 143;

impl Session<'_> {
    pub(super) fn is_over(&self) -> bool {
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

    pub(super) async fn conclude(&mut self) -> Result<u8> {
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
        let explanation = self.explain(status).await;
        self.notices.extend(explanation);
        Ok(status)
    }

    /// Why the agent was ended, if `status` is that of a signal and the engine is behind it.
    async fn explain(&self, status: u8) -> Option<String> {
        if ![KILLED, TERMINATED, u8::MAX].contains(&status) {
            return None;
        }
        let inspection = tokio::time::timeout(GRACE, self.process.container.inspect());
        match inspection.await.ok()? {
            Ok(found) => (status == KILLED && found["State"]["OOMKilled"] == true)
                .then(|| "the agent ran out of memory; `limits memory=` raises the limit".into()),
            Err(cause) => Some(format!(
                "the session was ended from outside: {}",
                cause.message
            )),
        }
    }

    /// Lets the agent end by itself. Teardown kills what is left after the grace period.
    pub(super) fn stop(&mut self, reason: Error) {
        let signal = match &self.console {
            // An interactive shell heeds nothing else.
            Some(_) => "HUP",
            None if reason == Error::cancelled(SIGINT) => "INT",
            None => "TERM",
        };
        self.end(reason, signal);
    }

    pub(super) fn kill(&mut self, reason: Error) {
        self.end(reason, "KILL");
    }

    fn end(&mut self, reason: Error, signal: &'static str) {
        self.stopping.get_or_insert((reason, Instant::now()));
        self.with_console(Console::dismiss);
        self.process
            .request(async move |container| container.signal(signal).await);
    }
}
