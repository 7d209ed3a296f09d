//! Where the paths in config lead, and what is there.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::Reader;
use crate::{
    config::{CacheRule, Config, Entry, HOME, Item, Layer, Merged, MountRule, normalise},
    error::{Kind, Result},
    workspace::paths,
};

/// As many symlinks as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A path with its symlinks resolved.
#[derive(Clone, Debug)]
pub struct HostPath {
    pub path: PathBuf,
    pub exists: bool,
    pub directory: bool,
}

impl HostPath {
    pub(super) fn resolve(path: &Path) -> Self {
        Self::look(paths::resolve(path))
    }

    pub(super) fn look(path: PathBuf) -> Self {
        let found = fs_err::metadata(&path).ok();
        Self {
            path,
            exists: found.is_some(),
            directory: found.is_some_and(|found| found.is_dir()),
        }
    }
}

/// A place in the container.
pub struct Target<'a> {
    pub written: &'a Path,
    /// Where the workspace's symlinks lead it. `None` if they loop.
    pub place: Option<HostPath>,
}

pub struct MountPaths<'a> {
    pub entry: &'a Entry,
    pub rule: &'a MountRule,
    pub source: HostPath,
    /// The symlinks on the way to the source.
    pub links: Vec<PathBuf>,
    pub target: Target<'a>,
}

pub struct MaskPaths<'a> {
    pub entry: &'a Entry,
    pub target: Target<'a>,
    /// What the target stands for on the host: by its spelling, and by each mount that it lies in.
    pub spellings: Vec<PathBuf>,
    /// Where those lead, sorted and each once.
    pub hidden: Vec<HostPath>,
}

pub enum Located<'a> {
    Mount(MountPaths<'a>),
    Cache(&'a Entry, &'a CacheRule, Target<'a>),
    Mask(MaskPaths<'a>),
}

/// The mounts, caches and masks of some settings, lowest first.
pub struct ConfigPaths<'a>(pub Vec<Located<'a>>);

impl<'a> ConfigPaths<'a> {
    pub(super) fn read(reader: &Reader, settings: &Merged<'a>) -> Self {
        let target = |written: &'a Path| Target {
            written,
            place: through_workspace_links(&reader.workspace.root, written).map(HostPath::look),
        };
        let locate = |entry: &'a Entry| match &entry.item {
            Item::Mount(rule) => {
                let (source, links) = paths::trace(&rule.source);
                Some(Located::Mount(MountPaths {
                    entry,
                    rule,
                    source: HostPath::look(source),
                    links,
                    target: target(&rule.target),
                }))
            }
            Item::Cache(rule) => Some(Located::Cache(entry, rule, target(&rule.target))),
            Item::Mask(written) => {
                let spellings = spellings(reader, settings, written);
                let hidden: BTreeSet<_> = spellings.iter().map(|it| paths::resolve(it)).collect();
                Some(Located::Mask(MaskPaths {
                    entry,
                    target: target(written),
                    spellings: spellings.iter().map(|it| normalise(it)).collect(),
                    hidden: hidden.into_iter().map(HostPath::look).collect(),
                }))
            }
            _ => None,
        };
        Self(settings.entries().filter_map(locate).collect())
    }

    pub fn mounts(&self) -> impl Iterator<Item = &MountPaths<'a>> {
        self.0.iter().filter_map(|located| match located {
            Located::Mount(mount) => Some(mount),
            _ => None,
        })
    }

    pub fn masks(&self) -> impl Iterator<Item = &MaskPaths<'a>> {
        self.0.iter().filter_map(|located| match located {
            Located::Mask(mask) => Some(mask),
            _ => None,
        })
    }

    /// The masks that the host's `path` lies in.
    pub fn masks_over(&self, path: &Path) -> impl Iterator<Item = &'a Entry> {
        let hides = move |it: &HostPath| path.starts_with(&it.path);
        let masks = self.masks().filter(move |it| it.hidden.iter().any(hides));
        masks.map(|mask| mask.entry)
    }

    /// What the masks that config states hide. The default ones are left out.
    pub(super) fn hidden_by_config(&self) -> impl Iterator<Item = &HostPath> {
        let stated = self.masks().filter(|it| it.entry.origin.file.is_some());
        stated.flat_map(|mask| &mask.hidden)
    }

    pub(super) fn has_writable_mount(&self) -> bool {
        self.mounts().any(|mount| mount.rule.writable)
    }
}

fn spellings(reader: &Reader, settings: &Merged, target: &Path) -> Vec<PathBuf> {
    let spelled = match target.strip_prefix(HOME) {
        Ok(inside) if !target.starts_with(&reader.workspace.root) => reader.host.home.join(inside),
        _ => target.into(),
    };
    let mounted = settings.entries().filter_map(|entry| match &entry.item {
        Item::Mount(rule) => Some(rule.source.join(target.strip_prefix(&rule.target).ok()?)),
        _ => None,
    });
    mounted.chain([spelled]).collect()
}

/// The container sees the workspace's symlinks, and none of the host's others.
fn through_workspace_links(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let inside = path.ancestors().take_while(|part| part.starts_with(root));
        let links = inside.filter_map(|part| Some((part, fs_err::read_link(part).ok()?)));
        let Some((link, destination)) = links.last() else {
            return Some(path);
        };
        let rest = path.strip_prefix(link).ok()?;
        path = normalise(&link.parent()?.join(destination).join(rest));
    }
    None
}

/// ramekin's own places on the host, with symlinks resolved.
pub struct OwnPaths {
    /// The store.
    pub state: PathBuf,
    /// The user's config and the project's, and the symlinks on the way to them and to the store.
    /// Read only if some mount is writable.
    pub config: Vec<PathBuf>,
}

impl OwnPaths {
    pub(super) fn read(reader: &Reader, config: &Config, located: &ConfigPaths) -> Self {
        let (state, links_to_state) = paths::trace(reader.store.root());
        if !located.has_writable_mount() {
            let config = Vec::new();
            return Self { state, config };
        }
        let directories = [
            reader.host.config_dir(),
            reader.workspace.root.join(".ramekin"),
        ];
        let traced = directories
            .iter()
            .chain(&config.user_files)
            .flat_map(|path| {
                let (path, links) = paths::trace(path);
                links.into_iter().chain([path])
            });
        let config = links_to_state.into_iter().chain(traced).collect();
        Self { state, config }
    }
}

/// Fails unless the source of a mount is there.
pub fn check_source(entry: &Entry, rule: &MountRule) -> Result<()> {
    let Err(cause) = fs_err::metadata(&rule.source) else {
        return Ok(());
    };
    let kind = match entry.origin.layer {
        Layer::Profile => Kind::ProfileIneligible,
        _ => Kind::ConfigInvalid,
    };
    let error = kind.error(match cause.kind() {
        std::io::ErrorKind::NotFound => {
            format!("the mount source {} does not exist", rule.source.display())
        }
        _ => format!("a mount source cannot be used: {cause}"),
    });
    let error = error.hint("create it, correct the path, or remove the mount");
    Err(entry.blame(error, ""))
}
