//! Makes a read-only `~/.aws` work. For a role or SSO profile, the AWS CLI fails unless it can
//! write `~/.aws/cli/cache`, and nothing moves that directory.

use std::path::Path;

use super::{HOME, Mount, MountKind, Plan, Resolver, mounts};
use crate::{config::Setting, workspace::paths};

/// It holds credentials. The caches that config names all end in a digest, so none can be this one.
const CACHE: &str = "aws-cli";

/// Settings in `~/.aws/config` that make the CLI cache credentials.
const CACHING: [&str; 2] = ["role_arn", "sso_"];

pub(super) fn make_usable(plan: &mut Plan, resolver: &Resolver) {
    let source = paths::resolve(&resolver.host().home.join(".aws"));
    let target = Path::new(HOME).join(".aws");
    let is_aws = |Setting { value, .. }: &&Setting<Mount>| {
        value.source == source && value.target == target && !value.writable
    };
    let Some(whole) = plan.mounts.iter().find(is_aws).cloned() else {
        return;
    };
    let caches = |name| {
        let text = fs_err::read_to_string(source.join(name)).unwrap_or_default();
        CACHING.iter().any(|setting| text.contains(setting))
    };
    if !["config", "credentials"].into_iter().any(caches) {
        return;
    }
    let add = |plan: &mut Plan, mount: Mount| {
        if plan
            .mounts
            .iter()
            .all(|old| old.value.target != mount.target)
        {
            plan.mounts.push(Setting::new(mount, whole.origin.clone()));
        }
    };
    if source.join("cli").is_dir() {
        return add(plan, mounts::cache(resolver, CACHE, target.join("cli")));
    }
    // A read-only directory cannot be given a mount point, so its entries are mounted one by one.
    plan.mounts.retain(|mount| mount.value.target != target);
    add(plan, mounts::cache(resolver, CACHE, target.clone()));
    for entry in paths::children(&source)
        .iter()
        .filter(|entry| entry.exists())
    {
        let mount = Mount {
            kind: MountKind::Host,
            source: paths::resolve(entry),
            target: target.join(entry.file_name().unwrap_or_default()),
            writable: false,
            directory: entry.is_dir(),
        };
        add(plan, mount);
    }
}
