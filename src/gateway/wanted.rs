//! Which hosts are worth allowing, going by the log and the rules.

use std::collections::HashSet;

use super::{
    log::{Entry, Verdict},
    rules::{Rules, Ruling},
};
use crate::{
    config::{HostPattern, Layer},
    error::{Kind, Result},
    plan::Network,
};

const MOST_OFFERED: usize = 20;

/// The hosts that wait for an answer, then those that were last refused for want of a rule and
/// still have none, latest first.
pub fn wanted_hosts(
    waiting: impl Iterator<Item = HostPattern>,
    log: &[Entry],
    network: &Network,
) -> Vec<HostPattern> {
    let rules = Rules::new(network);
    let mut seen = HashSet::new();
    let mut wanted: Vec<_> = waiting.filter(|host| seen.insert(host.clone())).collect();
    for (endpoint, verdict) in log
        .iter()
        .rev()
        .filter_map(|entry| Some((entry.endpoint()?, entry.verdict)))
    {
        let lacks_rule = match (verdict, rules.judge(&endpoint)) {
            (Verdict::Refused | Verdict::Private, Ruling::Unknown) => !endpoint.is_loopback(),
            (Verdict::Private, Ruling::Allowed(permit)) => !permit.private,
            _ => false,
        };
        let host = HostPattern::from(&endpoint);
        if seen.insert(host.clone()) && lacks_rule {
            wanted.push(host);
        }
    }
    wanted.truncate(MOST_OFFERED);
    wanted
}

/// Fails where allowing `host` would change nothing, because `deny` beats `allow`.
pub fn require_not_denied(host: &HostPattern, network: &Network) -> Result<()> {
    let mut own = network
        .deny
        .iter()
        .filter(|rule| rule.origin.layer != Layer::BuiltIn);
    own.find(|rule| rule.value.overrules(host))
        .map_or(Ok(()), |rule| {
            Err(Kind::Conflict
                .error(format!(
                    "{host} cannot be allowed, since the config has `deny \"{}\"`",
                    rule.value
                ))
                .hint(
                    "remove that rule and start a new session; `ramekin config` shows where it is",
                ))
        })
}
