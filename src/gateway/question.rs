//! What the user is asked about a host that no rule covers.

use std::net::IpAddr;

use tokio::sync::oneshot;

use super::address::is_public;
use crate::config::{Allowed, HostName, HostPattern};

const INDEX: &str =
    "If it is a package index, a yes covers the public download host that it names.";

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

/// What a yes to `host` grants. The agent chose the name, and whoever owns a name can point it
/// anywhere, so it reaches private addresses only if the user is told that it leads to one.
pub fn offer(host: HostPattern, leads_to_private: bool) -> Allowed {
    let is_private =
        matches!(host.exact_host(), Some(HostName::Address(address)) if !is_public(*address));
    Allowed {
        public_only: !is_private && !leads_to_private,
        ..host.into()
    }
}

impl Question {
    /// `private` is the address that an allowed name turned out to have.
    pub fn new(offer: &Allowed, private: Option<IpAddr>) -> (Self, oneshot::Receiver<Answer>) {
        let note = match (private, offer.host.exact_host()) {
            (Some(address), _) => format!(
                "This name leads to {address}, a private address. A yes lets it reach this machine \
                 and your own networks."
            ),
            _ if !offer.public_only => "This is a private address, not one on the internet.".into(),
            (_, Some(HostName::Domain(name)))
                if name.split('.').any(|label| label.starts_with("xn--")) =>
            {
                format!(
                    "This name is not plain ASCII, and may be made to look like another. {INDEX}"
                )
            }
            _ => INDEX.into(),
        };
        let (reply, answer) = oneshot::channel();
        let rule = offer.host.clone();
        (Self { rule, note, reply }, answer)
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
