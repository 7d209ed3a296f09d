//! The user's AWS config, read only if the session uses it.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{ConfigPaths, HostPath};
use crate::{
    config::{HOME, Item, Merged, SecretSource},
    error::Result,
    host::Host,
    store,
    workspace::paths,
};

/// Settings in `~/.aws/config` that make the CLI cache credentials.
const CACHING: [&str; 2] = ["role_arn", "sso_"];

pub struct AwsFacts {
    /// The text of the CLI's config file, for `secrets { aws }`. A failure counts only if the
    /// region must come from there.
    pub config: Result<String>,
    /// `~/.aws`, if it is mounted at its usual place and the CLI would cache credentials in it.
    pub caching_directory: Option<AwsDirectory>,
}

pub struct AwsDirectory {
    pub source: PathBuf,
    /// What is in it, by name.
    pub entries: Vec<(OsString, HostPath)>,
}

impl AwsFacts {
    pub(super) fn read(host: &Host, settings: &Merged, located: &ConfigPaths) -> Self {
        let has_secret = settings.entries().any(|entry| {
            matches!(&entry.item, Item::Secret(it) if matches!(it.source, SecretSource::Aws { .. }))
        });
        let target = Path::new(HOME).join(".aws");
        let is_mounted = located.mounts().any(|mount| mount.rule.target == target);
        Self {
            config: if has_secret {
                config_text(host)
            } else {
                Ok(String::new())
            },
            caching_directory: is_mounted.then(|| caching_directory(host)).flatten(),
        }
    }
}

fn config_text(host: &Host) -> Result<String> {
    let path = host
        .var("AWS_CONFIG_FILE")
        .map_or_else(|| host.home.join(".aws/config"), Into::into);
    let bytes = store::optional(fs_err::read(path))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn caching_directory(host: &Host) -> Option<AwsDirectory> {
    let source = paths::resolve(&host.home.join(".aws"));
    let caches = |name| {
        let text = fs_err::read_to_string(source.join(name)).unwrap_or_default();
        CACHING.iter().any(|setting| text.contains(setting))
    };
    if !["config", "credentials"].into_iter().any(caches) {
        return None;
    }
    let entries = (paths::children(&source).iter())
        .filter_map(|path| Some((path.file_name()?.into(), HostPath::resolve(path))))
        .filter(|(_, entry)| entry.exists)
        .collect();
    Some(AwsDirectory { source, entries })
}
