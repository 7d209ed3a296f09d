//! The providers that the user has set up for the agent, and the keys that go to them.

use std::collections::BTreeMap;

use crate::{
    config::{Agent, HostPattern, Secret, SecretSource, Setting},
    error::{Kind, Result},
    host::Host,
    plan::{Environment, facts::Facts},
};

/// A key in the user's shell belongs with the URL beside it. Taking one without the other would send
/// that key, and the prompts, to a provider that the user had turned away from.
pub(super) fn with_endpoints(
    mut env: Environment,
    agent: &Agent,
    host: &Host,
) -> Result<Environment> {
    let has_login = |url: url::Url| !url.username().is_empty() || url.password().is_some();
    for name in &agent.endpoints {
        if let Some(url) = host.var(name)
            && env.set_default(name, None)
            && url::Url::parse(url).is_ok_and(has_login)
        {
            return Err(Kind::ConfigInvalid
                .error(format!("{name} holds a login, which the agent could read"))
                .hint(format!(
                    "take the login out of the URL, or hand it over with `env {{ {name} }}`"
                )));
        }
    }
    Ok(env)
}

pub(super) struct Providers {
    pub hosts: Vec<HostPattern>,
    /// Config's secrets, then one for each of the agent's keys that the host has and config leaves alone.
    pub secrets: Vec<Setting<Secret>>,
}

impl Providers {
    pub fn find(
        agent: &Agent,
        env: &Environment,
        secrets: &[Setting<Secret>],
        facts: &Facts,
    ) -> Self {
        let mut found = Self {
            hosts: Vec::new(),
            secrets: secrets.into(),
        };
        let mut moved = BTreeMap::<&str, Vec<HostPattern>>::new();
        for (pattern, keys) in facts.agent.settings.providers() {
            for key in keys {
                moved.entry(key).or_default().push(pattern.clone());
            }
            found.hosts.push(pattern);
        }
        for (name, usual) in &agent.keys {
            let hosts = moved.remove(name.as_str()).unwrap_or_else(|| usual.clone());
            if env.has(name) {
                found.hosts.extend(hosts);
            } else if facts.host.var(name).is_some() && !found.has_secret(name) {
                found.hosts.extend(hosts.iter().cloned());
                found.secrets.push(Setting::built_in(Secret {
                    name: name.clone(),
                    source: SecretSource::Variable,
                    hosts,
                }));
            }
        }
        found
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.secrets.iter().any(|secret| secret.value.name == name)
    }
}
