//! Which secrets a session has, where they may go, and what stands in for them.

use std::mem;

use super::{allow, variables};
use crate::{
    config::{HostPattern, Layer, NetworkMode, SecretSource},
    error::{Kind, Result},
    host::Host,
    plan::Plan,
    text,
};

/// Programs tell kinds of key apart by how they begin. The first word that a name has decides.
const SHAPES: [(&str, &str); 6] = [
    ("CLAUDE_CODE_OAUTH", "sk-ant-oat01-"),
    ("ANTHROPIC_OAUTH", "sk-ant-oat01-"),
    ("ANTHROPIC_API", "sk-ant-api03-"),
    ("OPENAI", "sk-"),
    ("CODEX", "sk-"),
    ("GITHUB", "ghp_"),
];

/// What the container has in place of the secret `name`. It is the same in every session, since
/// agents save it.
pub fn placeholder(name: &str) -> String {
    let shape = SHAPES.iter().find(|(word, _)| name.contains(word));
    let prefix = shape.map_or("", |(_, prefix)| prefix);
    format!("{prefix}ramekin_placeholder_{}", text::digest([name]))
}

/// Drops the secrets that do not apply, and refuses those that cannot.
pub fn select(plan: &mut Plan) -> Result<()> {
    let mode = plan.network.mode.value;
    let mut left_out = Vec::new();
    for secret in mem::take(&mut plan.secrets) {
        let name = &secret.value.name;
        let replaced = variables::find(plan, name)
            .is_some_and(|variable| variable.origin.layer > secret.origin.layer);
        match (mode, secret.origin.layer) {
            _ if replaced => {}
            (NetworkMode::Filtered, _) => plan.secrets.push(secret),
            (NetworkMode::None, Layer::BuiltIn) => {}
            // A usual key is often set for some other program, and the agent may have a login.
            (NetworkMode::None, _) | (NetworkMode::Open, Layer::BuiltIn) => {
                variables::remove(plan, name);
                left_out.push(secret.value.name);
            }
            (NetworkMode::Open, _) => {
                return Err(Kind::ConfigInvalid
                    .error(format!("the secret {name} needs the filtered network, and this is `network \"open\"`"))
                    .hint("remove `network \"open\"`, or remove the secret; `env` hands the agent a real value"));
            }
        }
    }
    if let [first, others @ ..] = &left_out[..] {
        let verb = if others.is_empty() { "is" } else { "are" };
        let instead = match mode {
            NetworkMode::Open => format!("; `env {{ {first} }}` would hand over the real value"),
            _ => String::new(),
        };
        plan.warnings.push(format!(
            "{} {verb} left out: secrets need the filtered network, and this is `network \"{mode}\"`{instead}",
            left_out.join(", ")
        ));
    }
    Ok(())
}

pub fn complete(plan: &mut Plan, host: &Host) {
    follow_base_urls(plan, host);
    for secret in plan.secrets.clone() {
        for pattern in secret.value.hosts {
            allow(plan, pattern, secret.origin.clone());
        }
        if !matches!(secret.value.source, SecretSource::Aws { .. }) {
            variables::set(
                plan,
                &secret.value.name,
                &placeholder(&secret.value.name),
                secret.origin,
            );
        }
    }
    if !plan.secrets.is_empty() {
        variables::trust_session_authority(plan);
    }
    point_out_forwarded_keys(plan);
}

/// An agent's usual key also goes to the endpoint that the user set for the same vendor.
fn follow_base_urls(plan: &mut Plan, host: &Host) {
    let urls = variables::base_urls(plan, host);
    for secret in plan
        .secrets
        .iter_mut()
        .filter(|secret| secret.origin.layer == Layer::BuiltIn)
    {
        let secret = &mut secret.value;
        let variable = format!(
            "{}_BASE_URL",
            secret.name.split('_').next().unwrap_or_default()
        );
        for url in urls
            .iter()
            .filter(|url| url.trusted && url.name.ends_with(&variable))
        {
            let pattern = HostPattern::from(&url.endpoint);
            if !url.tls || url.endpoint.is_loopback() {
                plan.warnings.push(format!(
                    "{0} goes only to remote hosts over TLS, so {1} gets a placeholder; \
                     `env {{ {0} }}` would hand over the real value",
                    secret.name, url.name
                ));
            } else if !secret.hosts.contains(&pattern) {
                secret.hosts.push(pattern);
            }
        }
    }
}

fn point_out_forwarded_keys(plan: &mut Plan) {
    for variable in plan
        .env
        .iter()
        .map(|variable| &variable.value)
        .filter(|variable| variable.value.is_none())
    {
        let name = &variable.name;
        let instead = match name.rsplit('_').next() {
            _ if name == "AWS_SECRET_ACCESS_KEY" => "aws".into(),
            _ if name == "AWS_SESSION_TOKEN" => continue,
            Some("KEY" | "TOKEN" | "SECRET" | "PAT") => format!("{name} \"HOST\""),
            _ => continue,
        };
        plan.notes.push(format!(
            "`env {{ {name} }}` hands the agent the real value; `secrets {{ {instead} }}` would keep it on the host"
        ));
    }
}
