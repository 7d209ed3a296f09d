//! What a session needs in order to use Bedrock.

use super::{allow, patterns, variables};
use crate::{
    config::{HostPattern, Origin, SecretSource},
    error::{Kind, Result},
    host::Host,
    plan::{HOME, MountKind, Plan},
    store,
};

pub const MODEL_HOSTS: [&str; 2] = [
    "bedrock-runtime.{region}.amazonaws.com",
    "bedrock-runtime-fips.{region}.amazonaws.com",
];

/// Claude Code lists models here as it starts.
pub const CONTROL_HOST: &str = "bedrock.{region}.amazonaws.com";

/// Where an SDK turns a profile into credentials.
pub const LOGIN_HOSTS: [&str; 4] = [
    "sts.amazonaws.com",
    "sts.{region}.amazonaws.com",
    "oidc.{region}.amazonaws.com",
    "portal.sso.{region}.amazonaws.com",
];

const CREDENTIAL_VARIABLES: [&str; 2] = ["AWS_PROFILE", "AWS_ACCESS_KEY_ID"];
const BEDROCK_VARIABLES: [&str; 2] = ["AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_USE_BEDROCK"];

pub fn complete(plan: &mut Plan, host: &Host) -> Result<()> {
    let secret = plan
        .secrets
        .iter()
        .position(|secret| matches!(secret.value.source, SecretSource::Aws { .. }));
    if let Some(place) = secret {
        sign_at_gateway(plan, host, place)
    } else {
        allow_own_credentials(plan);
        Ok(())
    }
}

/// Allows the hosts of a profile that hands the agent AWS credentials.
fn allow_own_credentials(plan: &mut Plan) {
    let sets = |names: &[&str]| {
        names
            .iter()
            .filter_map(|name| variables::find(plan, name))
            .any(variables::is_trusted)
    };
    // A project can put a cache or a mask there without approval.
    let mounts_config = plan
        .mounts_of(MountKind::Host)
        .any(|mount| mount.target.starts_with(format!("{HOME}/.aws")));
    let logs_in = sets(&CREDENTIAL_VARIABLES) || mounts_config;
    let has_token = plan
        .secrets
        .iter()
        .any(|secret| BEDROCK_VARIABLES.contains(&&*secret.value.name));
    let mut hosts = Vec::new();
    if logs_in || has_token || sets(&BEDROCK_VARIABLES) {
        hosts.extend(MODEL_HOSTS.into_iter().chain([CONTROL_HOST]));
    }
    if logs_in {
        hosts.extend(LOGIN_HOSTS);
    }
    for pattern in patterns(&hosts) {
        allow(plan, pattern, Origin::default());
    }
}

fn sign_at_gateway(plan: &mut Plan, host: &Host, place: usize) -> Result<()> {
    // In the container it would send the SDK looking for files that are not there.
    let profile = match variables::remove(plan, "AWS_PROFILE") {
        Some(variable) if !variables::is_trusted(&variable) => {
            return Err(Kind::ConfigInvalid
                .error("the project sets AWS_PROFILE, which would choose whose credentials `secrets { aws }` uses")
                .hint("set AWS_PROFILE in your own config or shell, and take it out of the project's config"));
        }
        variable => variable.and_then(|variable| variable.value.value),
    };
    let origin = plan.secrets[place].origin.clone();
    variables::remove(plan, "AWS_SESSION_TOKEN");
    variables::set(
        plan,
        "AWS_ACCESS_KEY_ID",
        "AKIARAMEKINPLACEHOLD",
        origin.clone(),
    );
    variables::set(
        plan,
        "AWS_SECRET_ACCESS_KEY",
        &super::placeholder("aws"),
        origin,
    );
    if variables::value_of(plan, host, "AWS_REGION").is_none() {
        variables::remove(plan, "AWS_REGION");
        if host.var("AWS_REGION").is_some() {
            variables::default(plan, "AWS_REGION", None);
        } else if let Some(region) = usual_region(host, profile.as_deref())? {
            variables::default(plan, "AWS_REGION", Some(&region));
        }
    }

    let endpoints = variables::base_urls(plan, host)
        .into_iter()
        .filter(|url| url.trusted && url.tls && url.name.contains("BEDROCK"));
    let secret = &mut plan.secrets[place].value;
    secret
        .hosts
        .extend(patterns(&MODEL_HOSTS).chain(patterns(&[CONTROL_HOST])));
    secret
        .hosts
        .extend(endpoints.map(|url| HostPattern::from(&url.endpoint)));
    secret.source = SecretSource::Aws { profile };
    Ok(())
}

/// The region that the AWS CLI would use. Running the CLI to ask takes longer than a launch.
fn usual_region(host: &Host, profile: Option<&str>) -> Result<Option<String>> {
    if let Some(region) = host.var("AWS_DEFAULT_REGION") {
        return Ok(Some(region.into()));
    }
    let path = host
        .var("AWS_CONFIG_FILE")
        .map_or_else(|| host.home.join(".aws/config"), Into::into);
    let bytes = store::optional(fs_err::read(path))?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let profile = profile.or(host.var("AWS_PROFILE")).unwrap_or("default");
    let starts_profile = |line: &str| {
        let heading = line
            .trim_start_matches('\u{feff}')
            .strip_prefix('[')
            .and_then(|rest| rest.split(']').next());
        heading
            .is_some_and(|heading| heading.trim().trim_start_matches("profile ").trim() == profile)
    };
    let section = text
        .lines()
        .map(str::trim)
        .skip_while(|line| !starts_profile(line))
        .skip(1);
    let mut settings = section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    let region = settings.find(|(key, _)| key.trim() == "region");
    Ok(region
        .and_then(|(_, value)| value.split_whitespace().next())
        .map(String::from))
}
