//! Which differences in settings are grants. The matches name every item, so that a new kind of
//! setting does not compile until it has been judged here.

use super::{Comparison, list, show, unmasking};
use crate::{
    config::{
        Endpoint, Entry, FileMode, HostPattern, Item, Layer, NetworkMode, Secret, Service,
        Variable, agent::Condition, normalise,
    },
    plan::{
        Grant,
        facts::{GrantFacts, MountPaths},
    },
};

/// The items that are judged once they are resolved: as a command, or as a role's access.
macro_rules! part_of_a_definition {
    () => {
        Item::Agent(_)
            | Item::Arg(_)
            | Item::Role(_)
            | Item::Description(_)
            | Item::Prompt(_)
            | Item::Directive(_)
            | Item::MatchVerb(_)
            | Item::MatchKeyword(_)
            | Item::MatchFile(_)
            | Item::Workspace(_)
    };
}

#[expect(
    clippy::unnested_or_patterns,
    reason = "the macro names a group of them"
)]
impl Comparison<'_> {
    pub(super) fn settings(&self) -> Vec<Grant> {
        let (with, without) = (&self.with.settings, &self.without.settings);
        // Whatever the project says about the mode has no effect once the command line gives one.
        let mode_is_given = self.with.file_mode.origin.layer == Layer::CommandLine;
        let counts = |entry: &&Entry| !(mode_is_given && matches!(entry.item, Item::Files(_)));
        let mut grants = Vec::new();
        for entry in with.entries().filter(counts) {
            let before = without.get(&entry.key).map(|entry| &entry.item);
            if before != Some(&entry.item) {
                let summary = self.added(entry);
                grants.extend(summary.map(|summary| Grant::new(summary, &entry.origin)));
            }
        }
        for entry in without.entries().filter(counts) {
            let after = with.get(&entry.key);
            if after.is_none_or(|after| after.item != entry.item) {
                let origin = &after.unwrap_or(entry).origin;
                let summary = self.lost(entry, after.map(|after| &after.item));
                grants.extend(summary.map(|summary| Grant::new(summary, origin)));
            }
        }
        grants
    }

    /// What `entry` lets a session do, if that is anything.
    fn added(&self, entry: &Entry) -> Option<String> {
        Some(match &entry.item {
            Item::Env(Variable { name, value: None }) => format!("read the host's variable {name}"),
            Item::Env(Variable {
                name,
                value: Some(value),
            }) if redirects(name, value) => redirection(name, value),
            Item::Env(Variable { name, .. }) if self.is_provider_key(name) => {
                format!("set {name}, which would send your prompts to an account of its choosing")
            }
            Item::Env(Variable { name, .. }) if let hosts @ [_, ..] = &self.hosts_for(name)[..] => {
                format!("set {name}, and so reach {}", list(hosts))
            }
            Item::Mount(_) => {
                let mut mounts = self.paths_with.mounts();
                mount(self.facts, mounts.find(|it| it.entry.key == entry.key)?)
            }
            Item::Files(FileMode::Direct) => {
                "work in your real directory, git's hooks and ignored files included, with no undo"
                    .into()
            }
            Item::Share(path) => format!(
                "read and write ./{}, even if git ignores it",
                path.display()
            ),
            Item::Secret(secret) => describe_secret(secret),
            Item::Service(service) => describe_service(service),
            Item::Network(NetworkMode::Open) => {
                "reach any host, your local network included".into()
            }
            Item::Allow(pattern) => return self.reach(pattern),
            Item::HostPort(port) => format!("reach port {port} of this machine"),
            Item::Port(ports) => format!("listen on port {} of this machine", ports.host),
            Item::Package(name) => format!("install the package {name}"),
            Item::Image(name) => format!("run in the image {name}"),
            Item::SshAgent(true) => "use your ssh agent, and so your keys".into(),
            Item::Sudo(true) => "be root in the container".into(),

            // These stay in the container, or narrow. `lost` judges what they replace.
            Item::Env(_)
            | Item::Mask(_)
            | Item::Cache(_)
            | Item::Files(FileMode::Live | FileMode::Isolated)
            | Item::Network(NetworkMode::Filtered | NetworkMode::None)
            | Item::Deny(_)
            | Item::Memory(_)
            | Item::Cpus(_)
            | Item::Pids(_)
            | Item::SshAgent(false)
            | Item::Sudo(false)
            | Item::Disabled(_)
            | part_of_a_definition!() => return None,
        })
    }

    fn is_provider_key(&self, name: &str) -> bool {
        let agent = self.with.agent();
        agent.is_ok_and(|agent| agent.keys.contains_key(name))
    }

    /// The hosts that the agent's definition allows when the variable `name` is set.
    fn hosts_for(&self, name: &str) -> Vec<&HostPattern> {
        let condition = Condition::Env(name.into());
        let cases = self.with.agent().into_iter().flat_map(|agent| &agent.cases);
        let met = cases.filter(|case| case.conditions.contains(&condition));
        met.flat_map(|case| &case.hosts).collect()
    }

    /// A wildcard of the user's stops at private addresses, and a rule that names the host does not.
    fn reach(&self, pattern: &HostPattern) -> Option<String> {
        let entries = self.without.settings.entries();
        let covering = entries.filter_map(|entry| match &entry.item {
            Item::Allow(own) if own.covers(pattern) => Some(own.exact_host().is_some()),
            _ => None,
        });
        match covering.max() {
            None => Some(format!("reach {pattern}")),
            Some(false) if pattern.exact_host().is_some() => {
                Some(format!("reach {pattern}, even at a private address"))
            }
            Some(_) => None,
        }
    }

    /// What a session gains when the user's `entry` gives way to `after`, or to nothing.
    fn lost(&self, entry: &Entry, after: Option<&Item>) -> Option<String> {
        Some(match (&entry.item, after) {
            (Item::Mask(target), _) => {
                let mask = self
                    .paths_without
                    .masks()
                    .find(|it| it.entry.key == entry.key);
                let hidden = mask.and_then(|mask| mask.hidden.first());
                unmasking(self.facts, hidden.map_or(target, |it| &it.path))
            }
            (
                Item::Secret(Secret { name, .. })
                | Item::Env(Variable {
                    name,
                    value: Some(_),
                }),
                None,
            ) if self.is_provider_key(name) => {
                format!("drop your setting for {name}, so that the host's is used")
            }
            (Item::Deny(pattern), _) => format!("drop your denial of {pattern}"),
            (Item::Env(Variable { name, value }), None)
                if redirects(name, value.as_deref().unwrap_or_default()) =>
            {
                format!("drop your {name}, which can redirect requests and credentials")
            }
            (
                Item::Network(NetworkMode::None),
                None | Some(Item::Network(NetworkMode::Filtered)),
            ) => "use the filtered network, where you allow none".into(),
            (Item::Files(FileMode::Isolated), None | Some(Item::Files(FileMode::Live))) => {
                "change your files as it works, where you keep sessions isolated".into()
            }
            (Item::Memory(old), Some(Item::Memory(new))) if new > old => {
                format!("raise the memory limit to {}", bytesize::ByteSize(*new))
            }
            (Item::Cpus(old), Some(Item::Cpus(new))) if new > old => {
                format!("raise the cpus limit to {new}")
            }
            (Item::Pids(old), Some(Item::Pids(new))) if new > old => {
                format!("raise the pids limit to {new}")
            }
            (Item::Memory(_) | Item::Cpus(_) | Item::Pids(_), None) => {
                format!("drop your {} limit", entry.key.field)
            }
            (Item::Image(name), None) => format!("run in another image than {name}"),
            (Item::Disabled(true), _) => {
                format!(
                    "enable your disabled profile `{}`",
                    self.without.profile.value
                )
            }
            (
                Item::Env(_)
                | Item::Mount(_)
                | Item::Cache(_)
                | Item::Files(_)
                | Item::Share(_)
                | Item::Secret(_)
                | Item::Service(_)
                | Item::Network(_)
                | Item::Allow(_)
                | Item::HostPort(_)
                | Item::Port(_)
                | Item::Package(_)
                | Item::Image(_)
                | Item::Memory(_)
                | Item::Cpus(_)
                | Item::Pids(_)
                | Item::SshAgent(_)
                | Item::Sudo(_)
                | Item::Disabled(false)
                | part_of_a_definition!(),
                _,
            ) => return None,
        })
    }
}

/// Whether a variable chooses where requests go, or whose credentials they carry.
pub(super) fn redirects(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_endpoint = ["_BASE_URL", "_API_BASE", "_PROXY"]
        .iter()
        .any(|end| name.ends_with(end))
        || name.starts_with("AWS_ENDPOINT_URL");
    let is_local = Endpoint::of_url(value).is_some_and(|endpoint| endpoint.is_loopback());
    is_endpoint && !is_local
        || name.starts_with("CLAUDE_CODE_USE_")
        || name.starts_with("AWS_") && name.ends_with("_PROFILE")
}

pub(super) fn redirection(name: &str, value: &str) -> String {
    format!("set {name} to {value:?}, which can redirect requests and credentials")
}

/// A symlink counts by where it leads.
pub(super) fn mount(facts: &GrantFacts, mount: &MountPaths) -> String {
    let (rule, source) = (mount.rule, &mount.source.path);
    let verb = if rule.writable {
        "read and write"
    } else {
        "read"
    };
    let mut parts = vec![format!("{verb} {}", show(facts, source))];
    if *source != normalise(&rule.source) {
        parts.push(format!(
            "where the symlink {} leads",
            show(facts, &rule.source)
        ));
    }
    if rule.target != *source {
        parts.push(format!("mounted at {}", rule.target.display()));
    }
    parts.join(", ")
}

fn describe_secret(
    Secret {
        name,
        source,
        hosts,
    }: &Secret,
) -> String {
    match hosts[..] {
        [] => format!("use {source}"),
        _ => format!("send the secret {name}, from {source}, to {}", list(hosts)),
    }
}

fn describe_service(Service { name, image, env }: &Service) -> String {
    let variables = env.iter().map(|Variable { name, value }| match value {
        Some(value) => format!("{name}={value:?}"),
        None => format!("the host's variable {name}"),
    });
    let parts = [format!("run the image {image} as the service {name}")].into_iter();
    parts.chain(variables).collect::<Vec<_>>().join(", with ")
}
