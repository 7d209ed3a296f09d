//! Makes a read-only `~/.aws` work. For a role or SSO profile, the AWS CLI fails unless it can
//! write `~/.aws/cli/cache`, and nothing moves that directory.

use std::path::Path;

use super::{Mount, MountKind, MountTable, cache};
use crate::{
    config::Setting,
    plan::{
        HOME,
        facts::{AwsDirectory, Facts},
    },
};

/// It holds credentials. The caches that config names all end in a digest, so none can be this one.
const CACHE: &str = "aws-cli";

pub(super) fn with_cli_cache(mut table: MountTable, facts: &Facts) -> MountTable {
    let Some(AwsDirectory { source, entries }) = &facts.aws.caching_directory else {
        return table;
    };
    let target = Path::new(HOME).join(".aws");
    let is_aws = |Setting { value, .. }: &&Setting<Mount>| {
        value.source == *source && value.target == target && !value.writable
    };
    let Some(origin) = table.iter().find(is_aws).map(|it| it.origin.clone()) else {
        return table;
    };
    let traced = |mount| Setting::new(mount, origin.clone());
    if entries
        .iter()
        .any(|(name, it)| name == "cli" && it.directory)
    {
        return table.with_defaults([traced(cache(facts, CACHE, target.join("cli")))]);
    }
    // A read-only directory cannot be given a mount point, so its entries are mounted one by one.
    table.remove(&target);
    let entries = (entries.iter())
        .map(|(name, entry)| Mount::of_host(MountKind::Host, entry, target.join(name)));
    let mounts = [cache(facts, CACHE, target.clone())].into_iter();
    table.with_defaults(mounts.chain(entries).map(traced))
}
