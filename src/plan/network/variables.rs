//! The container's variables that concern the network.

use super::{CA_BUNDLE, CA_FILE, PROXY_PORT, SSH_CONFIG};
use crate::{
    config::{Endpoint, Origin, Setting},
    host::Host,
    plan::{Plan, SESSION_FILES, Variable},
};

const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const EXEMPTIONS: [&str; 2] = ["NO_PROXY", "no_proxy"];
const OWN_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0,ramekin";

/// Each of these names the only file of roots that some program reads.
const BUNDLES: [&str; 6] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

pub struct BaseUrl {
    pub name: String,
    pub endpoint: Endpoint,
    pub tls: bool,
    pub origin: Origin,
    pub trusted: bool,
}

/// The value that `name` will have in the container.
pub fn value_of<'a>(plan: &'a Plan, host: &'a Host, name: &str) -> Option<&'a str> {
    let variable = &find(plan, name)?.value;
    variable.value.as_deref().or_else(|| host.var(name))
}

pub fn find<'a>(plan: &'a Plan, name: &str) -> Option<&'a Setting<Variable>> {
    plan.env.iter().find(|variable| variable.value.name == name)
}

/// Whether the user chose the value. A project's plain values need no approval, so they must not
/// open the network or direct a secret.
pub fn is_trusted(variable: &Setting<Variable>) -> bool {
    !variable.origin.in_project || variable.value.value.is_none()
}

pub fn base_urls(plan: &Plan, host: &Host) -> Vec<BaseUrl> {
    let base_url = |variable: &Setting<Variable>| {
        let name = &variable.value.name;
        let named = name.ends_with("_BASE_URL") || name.starts_with("AWS_ENDPOINT_URL_BEDROCK");
        let url = value_of(plan, host, name).filter(|_| named)?.trim();
        Some(BaseUrl {
            name: name.clone(),
            endpoint: Endpoint::of_url(url)?,
            tls: url.to_lowercase().starts_with("https:"),
            origin: variable.origin.clone(),
            trusted: is_trusted(variable),
        })
    };
    plan.env.iter().filter_map(base_url).collect()
}

pub fn remove(plan: &mut Plan, name: &str) -> Option<Setting<Variable>> {
    let place = plan
        .env
        .iter()
        .position(|variable| variable.value.name == name)?;
    Some(plan.env.remove(place))
}

/// Sets a variable whatever the config says.
pub fn set(plan: &mut Plan, name: &str, value: &str, origin: Origin) {
    let mut variable = Setting::new(
        Variable {
            name: name.into(),
            value: Some(value.into()),
        },
        origin,
    );
    variable
        .overrides
        .extend(remove(plan, name).map(|old| old.origin));
    plan.env.push(variable);
}

/// Sets a variable that the config does not, and says whether it did. `None` forwards the host's.
pub fn default(plan: &mut Plan, name: &str, value: Option<&str>) -> bool {
    let unset = find(plan, name).is_none();
    if unset {
        plan.env.push(Setting::built_in(Variable {
            name: name.into(),
            value: value.map(String::from),
        }));
    }
    unset
}

/// No other proxy can be reached from inside, and the gateway uses the host's.
pub fn lead_to_gateway(plan: &mut Plan) {
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for name in PROXIES {
        set(plan, name, &proxy, Origin::default());
    }
    // Yarn 2 and later ignore the usual names.
    for name in ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
        default(plan, name, Some(&proxy));
    }
    let services = plan
        .services
        .iter()
        .map(|service| service.value.name.as_str());
    let own_hosts = [OWN_HOSTS]
        .into_iter()
        .chain(services)
        .collect::<Vec<_>>()
        .join(",");
    for name in EXEMPTIONS {
        set(plan, name, &own_hosts, Origin::default());
    }
    default(plan, "NODE_USE_ENV_PROXY", Some("1"));
    default(
        plan,
        "GIT_SSH_COMMAND",
        Some(&format!("ssh -F {SESSION_FILES}/{SSH_CONFIG}")),
    );
}

pub fn trust_session_authority(plan: &mut Plan) {
    let extra = format!("{SESSION_FILES}/{CA_FILE}");
    let files = BUNDLES
        .map(|name| (name, CA_BUNDLE))
        .into_iter()
        .chain([("NODE_EXTRA_CA_CERTS", &*extra)]);
    for (name, path) in files {
        if !default(plan, name, Some(path)) {
            plan.warnings.push(format!(
                "the config sets {name}, so programs that read it cannot use secrets; the host's own \
                 extra certificates are trusted without it"
            ));
        }
    }
}

/// With an open network there is no gateway to use the host's proxy, so programs are told of it.
pub fn forward_proxy(plan: &mut Plan, host: &Host) {
    let mut proxied = false;
    for name in PROXIES.into_iter().chain(["ALL_PROXY", "all_proxy"]) {
        let Some(url) = host.var(name) else { continue };
        proxied |= default(plan, name, None);
        let endpoint = Endpoint::of_url(url).or_else(|| Endpoint::parse(url, None).ok());
        if let Some(Endpoint { port, .. }) = endpoint.filter(Endpoint::is_loopback)
            && !plan
                .network
                .host_ports
                .iter()
                .any(|known| known.value == port)
        {
            plan.network.host_ports.push(Setting::built_in(port));
        }
    }
    if proxied {
        for name in EXEMPTIONS {
            default(plan, name, host.var(name).is_none().then_some(OWN_HOSTS));
        }
        default(plan, "NODE_USE_ENV_PROXY", Some("1"));
    }
}
