//! What the user hears from the gateway: at exit, or at once if the agent cannot work at all.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

use super::{log::Verdict, refusal::shell_word, shared::Shared};
use crate::{
    config::{Endpoint, HostPattern},
    error::{Error, Kind},
};

const MOST_REMEMBERED: usize = 256;
const MOST_LISTED: usize = 8;

#[derive(Default)]
struct State {
    refused: BTreeMap<Endpoint, Verdict>,
    notes: Vec<String>,
    provider_reached: bool,
    key_accepted: bool,
    alarmed: bool,
}

pub struct Report {
    /// The hosts that the agent's model may be at.
    providers: Vec<HostPattern>,
    alarms: mpsc::UnboundedSender<Error>,
    state: Shared<State>,
}

impl Report {
    pub fn new(providers: Vec<HostPattern>, alarms: mpsc::UnboundedSender<Error>) -> Self {
        Self {
            providers,
            alarms,
            state: Shared::default(),
        }
    }

    pub fn note(&self, note: String) {
        let notes = &mut self.state.lock().notes;
        if notes.len() < MOST_REMEMBERED && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn reached(&self, endpoint: &Endpoint) {
        let mut state = self.state.lock();
        state.refused.remove(endpoint);
        state.provider_reached |= self.is_provider(endpoint);
    }

    pub fn refused(&self, endpoint: &Endpoint, verdict: Verdict) {
        let mut state = self.state.lock();
        if verdict == Verdict::Telemetry || endpoint.is_loopback() {
            return;
        }
        if state.refused.len() < MOST_REMEMBERED {
            state.refused.insert(endpoint.clone(), verdict);
        }
        // Once a model has been reached, a refusal is more likely a tool's than the agent's own.
        if self.is_provider(endpoint) && !state.provider_reached {
            let host = HostPattern::from(endpoint);
            let hint = match verdict {
                Verdict::Denied => {
                    "remove the `deny` rule that `ramekin config` shows for it".into()
                }
                _ => format!("run `ramekin allow --save {}`", shell_word(&host)),
            };
            let error =
                Kind::AgentFailed.error(format!("the agent's provider, {host}, was refused"));
            self.alarm(&mut state, error.hint(hint));
        }
    }

    pub fn key_accepted(&self) {
        self.state.lock().key_accepted = true;
    }

    /// A request with a secret failed in a way that trying again will not mend.
    pub fn key_failed(&self, endpoint: &Endpoint, error: Error) {
        let mut state = self.state.lock();
        if self.is_provider(endpoint) && !state.key_accepted {
            self.alarm(&mut state, error);
        }
    }

    /// The hosts that were refused and not reached later.
    pub fn refused_hosts(&self) -> Vec<(HostPattern, Verdict)> {
        let state = self.state.lock();
        let hosts: BTreeMap<_, _> = state
            .refused
            .iter()
            .map(|(endpoint, verdict)| (endpoint.into(), *verdict))
            .collect();
        hosts.into_iter().collect()
    }

    pub fn farewell(&self) -> Vec<String> {
        let (denied, unlisted): (Vec<_>, Vec<_>) = self
            .refused_hosts()
            .into_iter()
            .partition(|(_, verdict)| *verdict == Verdict::Denied);
        let (private, unlisted): (Vec<_>, Vec<_>) = unlisted
            .into_iter()
            .partition(|(_, verdict)| *verdict == Verdict::Private);
        let mut lines = self.state.lock().notes.clone();
        if !denied.is_empty() {
            lines.push(format!("refused {} by a `deny` rule", list(&denied)));
        }
        if !private.is_empty() {
            lines.push(format!(
                "refused {} for leading to a private address; `ramekin allow --save HOST` lets a host \
                 reach your own networks",
                list(&private)
            ));
        }
        match unlisted.as_slice() {
            [] => {}
            [(host, _)] => lines.push(format!(
                "refused {host}; `ramekin allow --save {}` allows it in this workspace",
                shell_word(host)
            )),
            hosts => lines.push(format!(
                "refused {}; `ramekin allow --save` lets you choose which to allow",
                list(hosts)
            )),
        }
        lines
    }

    fn is_provider(&self, endpoint: &Endpoint) -> bool {
        self.providers.iter().any(|host| host.matches(endpoint))
    }

    fn alarm(&self, state: &mut State, error: Error) {
        if !std::mem::replace(&mut state.alarmed, true) {
            // Only unattended runs listen.
            let _ = self.alarms.send(error);
        }
    }
}

fn list(hosts: &[(HostPattern, Verdict)]) -> String {
    let shown: Vec<_> = hosts
        .iter()
        .take(MOST_LISTED)
        .map(|(host, _)| host.to_string())
        .collect();
    match hosts.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
