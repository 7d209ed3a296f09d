//! The rules and variables that the gateway needs.

mod aws;
mod secrets;
#[cfg(test)]
mod tests;
mod variables;

pub use secrets::placeholder;
pub(super) use variables::find as variable;
pub use variables::value_of;

use super::{ImageFacts, Plan};
use crate::{
    config::{Answers, Endpoint, HostPattern, Layer, NetworkMode, Origin, Scope, Setting},
    error::{Kind, Result},
    host::Host,
    store::Store,
};

/// Where the relay takes proxy connections in the container: below the ephemeral ports, and not
/// the usual port of any server.
pub const PROXY_PORT: u16 = 31280;
/// How the paths that the relay makes begin. Every container has a /dev/shm of its own to write in.
pub const SCRATCH: &str = "/dev/shm/ramekin-";
pub const SSH_AGENT_SOCKET: &str = "/dev/shm/ramekin-ssh-agent";
/// The image's roots together with [`CA_FILE`], for programs that read a single file.
pub const CA_BUNDLE: &str = "/dev/shm/ramekin-roots.pem";
/// The name of the session file with the session's certificate authority.
pub const CA_FILE: &str = "ca.pem";
/// The name of the session file that leads ssh to the gateway.
pub const SSH_CONFIG: &str = "ssh_config";

/// One by one, since strangers have names below these domains.
const GITHUB: [&str; 7] = [
    "github.com",
    "github.com:22",
    "api.github.com",
    "codeload.github.com",
    "objects.githubusercontent.com",
    "raw.githubusercontent.com",
    "release-assets.githubusercontent.com",
];

/// Where common development tools report their use.
const TELEMETRY: [&str; 6] = [
    "*.ingest.sentry.io",
    "*.ingest.us.sentry.io",
    "checkpoint-api.hashicorp.com",
    "checkpoint.prisma.io",
    "dc.services.visualstudio.com",
    "telemetry.nextjs.org",
];

/// The first word of the variables that name a model's endpoint.
const MODEL_VENDORS: [&str; 4] = ["ANTHROPIC", "AWS", "GOOGLE", "OPENAI"];

/// Adds the built-in rules, the user's saved answers, and what leads programs to the gateway.
pub fn complete(plan: &mut Plan, host: &Host, store: &Store) -> Result<()> {
    secrets::select(plan)?;
    match plan.network.mode.value {
        NetworkMode::Filtered => {
            aws::complete(plan, host)?;
            secrets::complete(plan, host);
            add_rules(plan, host, store)?;
            variables::lead_to_gateway(plan);
        }
        NetworkMode::Open => variables::forward_proxy(plan, host),
        NetworkMode::None => {
            plan.network.host_ports.clear();
            plan.network.ports.clear();
        }
    }
    if plan.network.mode.value != NetworkMode::Filtered {
        drop_rules(plan);
    }
    if plan.ssh_agent.value {
        variables::set(
            plan,
            "SSH_AUTH_SOCK",
            SSH_AGENT_SOCKET,
            plan.ssh_agent.origin.clone(),
        );
    }
    check_ports(plan)
}

/// Allows the registries that the image's own package managers use.
pub fn learn(plan: &mut Plan, facts: &ImageFacts) {
    // An image that the project built could name any host, but building it was approved, and a
    // build has the whole network.
    if plan.network.mode.value == NetworkMode::Filtered {
        for registry in facts
            .registries
            .iter()
            .filter_map(|url| base_url_pattern(url))
        {
            allow(plan, registry, Origin::default());
        }
    }
}

/// The rule that allows a URL. Loopback has none: in the container, that is the container.
pub fn base_url_pattern(url: &str) -> Option<HostPattern> {
    let endpoint = Endpoint::of_url(url).filter(|endpoint| !endpoint.is_loopback())?;
    Some(HostPattern::from(&endpoint))
}

pub fn is_bedrock(endpoint: &Endpoint) -> bool {
    patterns(&aws::MODEL_HOSTS).any(|host| host.matches(endpoint))
}

/// The hosts where the agent's model may be.
pub fn providers(plan: &Plan, host: &Host) -> Vec<HostPattern> {
    let endpoints = variables::base_urls(plan, host)
        .into_iter()
        .filter_map(|url| {
            let vendor = url.name.split('_').next()?;
            MODEL_VENDORS
                .contains(&vendor)
                .then(|| HostPattern::from(&url.endpoint))
        });
    let keyed = plan
        .secrets
        .iter()
        .filter(|secret| secret.origin.layer == Layer::BuiltIn);
    (plan.agent.hosts.iter().cloned())
        .chain(keyed.flat_map(|secret| secret.value.hosts.clone()))
        .chain(endpoints)
        .chain(patterns(&aws::MODEL_HOSTS))
        .collect()
}

fn add_rules(plan: &mut Plan, host: &Host, store: &Store) -> Result<()> {
    for pattern in patterns(&GITHUB) {
        allow(plan, pattern, Origin::default());
    }
    for url in variables::base_urls(plan, host) {
        let port = url.endpoint.port;
        if !url.endpoint.is_loopback() {
            if url.trusted {
                allow(plan, HostPattern::from(&url.endpoint), url.origin);
            }
        } else if !plan
            .network
            .host_ports
            .iter()
            .any(|known| known.value == port)
        {
            // A built-in one is the agent's own endpoint, which it cannot do without.
            let messages = match url.origin.layer {
                Layer::BuiltIn => &mut plan.warnings,
                _ => &mut plan.notes,
            };
            messages.push(format!(
                "{} leads to the container's own loopback; `host-ports {port}` makes that the host's",
                url.name
            ));
        }
    }
    let answers = Answers::new(store, &plan.workspace.root);
    for scope in Scope::ALL {
        let saved = answers.list(scope)?.into_iter();
        plan.network
            .allow
            .extend(saved.map(|saved| Setting::new(saved.host, answers.origin(scope))));
    }
    for pattern in patterns(&TELEMETRY).chain(plan.agent.telemetry.clone()) {
        let mut own = plan
            .network
            .allow
            .iter()
            .filter(|rule| rule.origin.layer != Layer::BuiltIn);
        if !own.any(|rule| rule.value.covers(&pattern)) {
            plan.network.deny.push(Setting::built_in(pattern));
        }
    }
    Ok(())
}

fn drop_rules(plan: &mut Plan) {
    let network = &mut plan.network;
    if network.mode.value == NetworkMode::Open && !network.deny.is_empty() {
        plan.warnings
            .push("`deny` rules have no effect with `network \"open\"`".into());
    }
    network.allow.clear();
    network.deny.clear();
}

fn check_ports(plan: &Plan) -> Result<()> {
    let network = &plan.network;
    let is_host_port = |port| network.host_ports.iter().any(|known| known.value == port);
    if is_host_port(PROXY_PORT) {
        return Err(Kind::ConfigInvalid
            .error(format!(
                "`host-ports {PROXY_PORT}` names the port that the gateway uses in the container"
            ))
            .hint("move that server to another port"));
    }
    for ports in network.ports.iter().map(|ports| ports.value) {
        if is_host_port(ports.container) {
            return Err(Kind::ConfigInvalid
                .error(format!("the container's port {} is in both `ports` and `host-ports`", ports.container))
                .hint("`ports` is for a server in the container, and `host-ports` for one on the host"));
        }
    }
    Ok(())
}

pub(super) fn allow(plan: &mut Plan, pattern: HostPattern, origin: Origin) {
    if !plan.network.allow.iter().any(|rule| rule.value == pattern) {
        plan.network.allow.push(Setting::new(pattern, origin));
    }
}

/// Parses a built-in list. A test holds that none is lost.
fn patterns<'a>(hosts: &'a [&str]) -> impl Iterator<Item = HostPattern> + 'a {
    hosts.iter().flat_map(|host| host.parse())
}
