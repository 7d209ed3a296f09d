//! The table's rules for masks. A mask names one place in the container, and hides what is there
//! from every mount that shows it. A copy needs no mount for that: it leaves the path out.

use std::{path::Path, ptr};

use super::{
    Mount, MountKind, MountTable, policy,
    table::{MAX_MOUNTS, too_many},
};
use crate::{
    config::{Entry, Merged, Origin, Setting},
    error::{Kind, Result},
    plan::{
        HOME,
        choice::Choice,
        facts::{Facts, HostPath},
        shell_words,
    },
};

impl MountTable {
    /// Hides what config masks, the credentials in the workspace, and ramekin's own state.
    pub(super) fn with_masks(mut self, choice: &Choice, facts: &Facts) -> Result<Self> {
        let (root, settings) = (&facts.workspace.root, &choice.settings);
        let mut masks = Vec::new();
        for mask in facts.paths.masks() {
            let (entry, written) = (mask.entry, mask.target.written);
            if written == root {
                return Err(entry
                    .error("this mask would hide the whole workspace")
                    .hint("name what is to be hidden, or use `ramekin ask --no-workspace`"));
            }
            let may_name = |mount: &Origin| lifts(settings, mount, entry);
            let mut found: Vec<_> = (mask.hidden.iter())
                .flat_map(|hidden| self.masks_for(hidden, choice, facts, may_name))
                .collect();
            // With no mount there, it can only mean a part of the image.
            if self.covering(written).is_none() && !written.starts_with(HOME) {
                let target = policy::place(root, entry, &mask.target)?.path.clone();
                found.push(Mount::mask(
                    target,
                    mask.hidden.iter().any(|it| it.directory),
                ));
            }
            masks.extend(found.into_iter().map(|mask| settings.setting(entry, mask)));
            if masks.len() > MAX_MOUNTS {
                return Err(too_many(entry));
            }
        }
        for file in facts.credential_files() {
            let found = self.masks_for(file, choice, facts, |mount| mount.file.is_some());
            masks.extend(found.into_iter().map(Setting::built_in));
        }
        // Logins, approvals and the sockets that control sessions are there, or will be.
        let state = HostPath {
            path: facts.own.state.clone(),
            exists: true,
            directory: true,
        };
        let found = self.masks_for(&state, choice, facts, |_| true);
        masks.extend(found.into_iter().map(Setting::built_in));

        // Outer masks go first: one that lies directly in another would show its name.
        masks.sort_by(|a, b| a.value.target.cmp(&b.value.target));
        for mask in masks {
            if !self.is_masked(&mask.value.target) {
                self.insert(mask);
            }
        }
        Ok(self)
    }

    /// The mounts that it takes to hide a host path, except from the mounts that may name it. What
    /// does not exist gets none, since the engine would create it.
    fn masks_for(
        &self,
        hidden: &HostPath,
        choice: &Choice,
        facts: &Facts,
        may_name: impl Fn(&Origin) -> bool,
    ) -> Vec<Mount> {
        let (root, path) = (&facts.workspace.root, &hidden.path);
        let is_copy = |mount: &Mount| {
            mount.kind == MountKind::Workspace && choice.file_mode.value.uses_copy()
        };
        let mask = |setting: &Setting<Mount>| {
            let mount = &setting.value;
            if !hidden.exists || !mount.has_users_source() || is_copy(mount) {
                return None;
            }
            if !mount.source.starts_with(path) {
                return Some(Mount::mask(
                    self.seen_through(mount, path)?,
                    hidden.directory,
                ));
            }
            let stays = match mount.kind {
                MountKind::Workspace => root.starts_with(path) || !path.starts_with(root),
                _ => may_name(&setting.origin),
            };
            (!stays).then(|| Mount::mask(mount.target.clone(), mount.directory))
        };
        self.iter().filter_map(mask).collect()
    }

    fn is_masked(&self, target: &Path) -> bool {
        (self.covering(target)).is_some_and(|mount| mount.kind == MountKind::Mask)
    }

    /// In the real directory git takes a mask for the file, and the agent would commit it empty.
    pub(super) fn refuse_tracked_masks(&self, facts: &Facts) -> Result<()> {
        let mut tracked = facts.git.direct.tracked_masks.iter();
        let Some(file) = tracked.find(|file| self.is_masked(file)) else {
            return Ok(());
        };
        let shown = facts.workspace.show(file);
        let error = Kind::ConfigInvalid
            .error(format!(
                "{shown} is masked and git tracks it, so in the real directory the agent would commit it empty"
            ))
            .hint(format!(
                r#"run `git update-index --skip-worktree {}`, or work in a copy with `files "live"`"#,
                shell_words(std::slice::from_ref(&shown))
            ));
        Err(match facts.paths.masks_over(file).next() {
            Some(mask) => mask.blame(error, "masked here"),
            None => error,
        })
    }

    /// The masks on the copy's own mount. Those from config hold even for what appears later.
    pub(super) fn masks_left_to_copy(&self, choice: &Choice, facts: &Facts) -> Vec<Setting<Mount>> {
        let stated = facts.paths.masks().flat_map(|mask| {
            let paths = mask.hidden.iter();
            paths.map(|hidden| choice.settings.setting(mask.entry, hidden))
        });
        let credentials = facts.credential_files().filter(|file| file.exists);
        let is_in_copy = |hidden: &Setting<&HostPath>| {
            let path = &hidden.value.path;
            let mount = self.covering(path);
            is_left_to_copy(hidden.value, choice, facts)
                && mount.is_some_and(|mount| mount.kind == MountKind::Workspace)
        };
        let masks = (stated.chain(credentials.map(Setting::built_in)))
            .filter(is_in_copy)
            .map(|it| it.map(|hidden| Mount::mask(hidden.path.clone(), hidden.directory)));
        masks.collect::<Self>().to_vec()
    }

    /// A note for each mask that has no effect.
    pub(super) fn idle_mask_notes(&self, choice: &Choice, facts: &Facts) -> Vec<String> {
        let has_effect = |it: &HostPath| it.exists || is_left_to_copy(it, choice, facts);
        (facts.paths.masks())
            .filter(|mask| !mask.hidden.iter().any(has_effect))
            .filter(|mask| !self.is_masked(mask.target.written))
            .map(|mask| facts.workspace.show(mask.target.written))
            .map(|shown| format!("{shown} does not exist, so its mask hides nothing"))
            .collect()
    }
}

fn is_left_to_copy(hidden: &HostPath, choice: &Choice, facts: &Facts) -> bool {
    let root = &facts.workspace.root;
    choice.file_mode.value.uses_copy() && hidden.path.starts_with(root) && hidden.path != *root
}

/// Whether a mount of a hidden thing itself shows it: it must outrank the mask, or be stated in the
/// same layer and profile.
pub fn lifts(settings: &Merged, mount: &Origin, mask: &Entry) -> bool {
    let beside = (mount.layer, &mount.definition) == (mask.origin.layer, &mask.origin.definition);
    let mut later = settings
        .entries()
        .skip_while(|entry| !ptr::eq(*entry, mask));
    mount.file.is_some() && (beside || later.any(|entry| entry.origin == *mount))
}
