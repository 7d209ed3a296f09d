//! What the user is asked about a host that no rule covers.

use tokio::sync::oneshot;

use super::address::is_public;
use crate::config::{HostName, HostPattern};

/// Who could answer a question.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Attendance {
    Terminal,
    /// Someone may attach, or run `ramekin allow`.
    Detached,
    #[default]
    Nobody,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Answer {
    Session,
    Workspace,
    Everywhere,
    No,
}

/// Connections wait on this. Dropping it refuses them, and the next one asks again.
#[derive(Debug)]
pub struct Question {
    pub rule: HostPattern,
    /// What else to know before saying yes.
    pub note: String,
    reply: oneshot::Sender<Answer>,
}

impl Question {
    pub fn new(rule: HostPattern) -> (Self, oneshot::Receiver<Answer>) {
        let note = match rule.exact_host() {
            Some(HostName::Address(address)) if !is_public(*address) => {
                "This is a private address, not one on the internet."
            }
            Some(HostName::Domain(name))
                if name.split('.').any(|label| label.starts_with("xn--")) =>
            {
                "This name is not plain ASCII, and may be made to look like another."
            }
            _ => "If it is a package index, a yes covers the download host that it names.",
        };
        let (reply, answer) = oneshot::channel();
        (
            Self {
                rule,
                note: note.into(),
                reply,
            },
            answer,
        )
    }

    pub fn answer(self, answer: Answer) {
        // Nobody listens once the question is withdrawn.
        let _ = self.reply.send(answer);
    }

    /// Resolves when an answer is no longer wanted: time ran out, or `ramekin allow` gave one.
    pub async fn withdrawn(&mut self) {
        self.reply.closed().await;
    }
}
