//! What the host's git is set up to do in the workspace.

use std::path::{Path, PathBuf};

use super::{ConfigPaths, HostPath, Reader, default_masks::DefaultMasks};
use crate::{
    config::Item,
    error::Result,
    host::Host,
    plan::choice::Choice,
    workspace::{
        Repository,
        controls::{Control, Controls},
        git::Git,
        git_config::{self, Entry},
        masks, paths,
    },
};

pub struct GitFacts<'a> {
    /// Every setting in force on the host, lowest first.
    pub settings: &'a [Entry],
    /// The patterns that the user ignores in every repository.
    pub user_ignores: String,
    /// The public ssh key that `user.signingKey` names. Read only if the ssh agent is forwarded.
    pub signing_key: Option<String>,
    /// The files in which git stores credentials, within the workspace or its git directory.
    pub credential_stores: Vec<HostPath>,
    /// The git directories, hooks and config files that steer the host's programs, and `.ramekin`.
    /// Read only if the session has a copy and some mount is writable.
    pub controls: Vec<HostPath>,
    /// Empty unless the session has the real directory.
    pub direct: DirectFacts,
}

#[derive(Default)]
pub struct DirectFacts {
    /// Host files that must be shown with other contents.
    pub substitutes: Vec<(PathBuf, String)>,
    /// The files under a mask that git tracks without the skip-worktree mark.
    pub tracked_masks: Vec<PathBuf>,
    /// The object directories that the repository borrows from.
    pub alternates: Vec<PathBuf>,
}

impl<'a> GitFacts<'a> {
    pub(super) fn read(
        reader: &'a Reader,
        choice: &Choice,
        located: &ConfigPaths,
        logins: &[HostPath],
        default_masks: &DefaultMasks,
    ) -> Result<Self> {
        let (host, workspace) = (&reader.host, &reader.workspace);
        let settings = reader.git_settings()?;
        let credential_stores: Vec<_> = (settings.iter())
            .filter_map(|entry| entry.credential_store(&host.home, &workspace.root))
            .map(|file| HostPath::resolve(&file))
            .filter(|file| workspace.reaches(&file.path) && !file.directory)
            .collect();
        let (mut controls, mut direct) = (Vec::new(), DirectFacts::default());
        if !choice.file_mode.value.uses_copy() {
            let masked = (located
                .hidden_by_config()
                .chain(logins)
                .chain(&credential_stores))
            .filter(|it| {
                it.exists
                    && it
                        .path
                        .parent()
                        .is_some_and(|it| it.starts_with(&workspace.root))
            })
            .map(|it| it.path.clone());
            let tracked = masks::tracked(host, workspace, &masked.collect())?;
            direct = DirectFacts {
                substitutes: substitutes(reader, settings)?,
                tracked_masks: [&tracked[..], &default_masks.tracked].concat(),
                alternates: workspace.repository.iter().flat_map(alternates).collect(),
            };
        } else if located.has_writable_mount() {
            let found = Controls::find(host, workspace, settings);
            let files = found.read_only.iter().map(|(path, _)| path);
            controls.extend(
                found
                    .git_dirs
                    .iter()
                    .chain(files)
                    .map(|it| HostPath::resolve(it)),
            );
        }
        let ssh_agent = choice.settings.scalar("ssh-agent");
        let signing_key = git_config::last(settings, "user.signingkey")
            .filter(|_| ssh_agent.is_some_and(|it| it.item == Item::SshAgent(true)))
            .and_then(|setting| public_key(host, setting));
        Ok(Self {
            settings,
            user_ignores: git_config::user_ignores(host, settings),
            signing_key,
            credential_stores,
            controls,
            direct,
        })
    }
}

impl Reader {
    fn git_settings(&self) -> Result<&[Entry]> {
        let read = || match Git::find(&self.host, &self.workspace).map(|git| git.settings()) {
            Some(settings) if self.workspace.repository.is_some() => settings,
            // On macOS, `git` may be only an offer to install it.
            settings => Ok(settings.and_then(Result::ok).unwrap_or_default()),
        };
        let settings = self.git_settings.get_or_init(read);
        settings.as_deref().map_err(Clone::clone)
    }
}

/// Each config file that holds credentials, without them; and a `.git` file that leads through a
/// symlink, which the container would not have, with the real path.
fn substitutes(reader: &Reader, settings: &[Entry]) -> Result<Vec<(PathBuf, String)>> {
    let (host, workspace) = (&reader.host, &reader.workspace);
    let git = Git::find(host, workspace);
    let mut substitutes = Vec::new();
    for (path, control) in Controls::find(host, workspace, settings).read_only {
        let path = paths::resolve(&path);
        if control == Control::GitConfig
            && workspace.reaches(&path)
            && let Some(text) = git_config::substitute(git.as_ref(), &path)?
            && let Some(git) = &git
            && (git.parse_settings(&paths::read_small(&path)?)?.iter()).any(Entry::is_secret)
        {
            substitutes.push((path, text));
        }
    }
    if let Some(repository) = &workspace.repository
        && repository.points_through_symlink()
    {
        let pointer = format!("gitdir: {}\n", repository.git_dir.display());
        substitutes.push((workspace.root.join(".git"), pointer));
    }
    Ok(substitutes)
}

fn alternates(repository: &Repository) -> Vec<PathBuf> {
    let objects = repository.common_dir.join("objects");
    let listing = paths::read_small(&objects.join("info/alternates")).unwrap_or_default();
    (String::from_utf8_lossy(&listing).lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| paths::resolve(&objects.join(line)))
        .collect()
}

/// The setting holds a public key, or the path of either half of a pair.
fn public_key(host: &Host, setting: &Entry) -> Option<String> {
    let mut file = setting.path(&host.home, &host.home).into_os_string();
    if Path::new(&file).extension().is_none_or(|end| end != "pub") {
        file.push(".pub");
    }
    let text = match paths::read_small(&paths::resolve(&PathBuf::from(file))) {
        Ok(contents) => String::from_utf8_lossy(&contents).into_owned(),
        Err(_) => setting.value.trim_start_matches("key::").into(),
    };
    let key = text.lines().next()?;
    let kinds = ["ssh-", "ecdsa-", "sk-"];
    (kinds.iter().any(|kind| key.starts_with(kind)) && key.contains(' ')).then(|| key.into())
}
