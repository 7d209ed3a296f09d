//! Gives live and isolated sessions a private copy, whose work waits for `apply`.

use std::path::Path;

use crate::{
    compose::CopyPaths,
    error::{Kind, Result},
    host::Host,
    store::Store,
    workspace::{Scope, Workspace, isolated::Copy, masks},
};

/// Makes the copy `id`, without the default masks or what any of `scopes` keeps out.
pub fn create_copy<'a>(
    host: &Host,
    store: &Store,
    workspace: &Workspace,
    id: &str,
    scopes: impl IntoIterator<Item = &'a Scope>,
) -> Result<Copy> {
    let objects = workspace.repository.as_ref();
    let objects = objects.map(|it| it.common_dir.join("objects"));
    if let Some(link) = objects.filter(|it| it.is_symlink()) {
        return Err(Kind::Io
            .error(format!("{} is reached through a symlink", link.display()))
            .hint("an agent may have made it; put the real directory there, then start again"));
    }
    let secrets = masks::candidates(&workspace.root, 1);
    let secrets = masks::to_hide(host, store, workspace, secrets)?.files;
    let stated = (scopes.into_iter()).flat_map(|it| it.masks.iter().chain(&it.mounted));
    let kept_out: Vec<_> = stated.cloned().chain(secrets).collect();
    Copy::create(host, store, workspace, id, &kept_out)
}

pub(super) fn copy_paths(workspace: &Workspace, tree: &Path, session: &Path) -> CopyPaths {
    let repository = workspace.repository.as_ref();
    let holder: &Path = repository.map_or(session, |it| &it.common_dir);
    CopyPaths {
        tree: tree.into(),
        history: holder.join("objects"),
        requests: None,
        caches: None,
    }
}
