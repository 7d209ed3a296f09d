//! Clearing away what killed sessions left.

use futures_util::future::try_join_all;

use super::directory::Directory;
use crate::{
    compose::{SESSION_LABEL, STORE_LABEL},
    engine::Engine,
    error::Result,
    store::Store,
};

/// Removes the directories of dead sessions, and every container of this store that has no session.
/// Returns how many containers that was.
pub async fn sweep(engine: &Engine, store: &Store) -> Result<usize> {
    remove(engine, store, Directory::abandoned(store)?).await
}

/// The ids of the sessions that [`sweep`] would clear away.
pub fn dead(store: &Store) -> Result<Vec<String>> {
    Ok(Directory::abandoned(store)?
        .into_iter()
        .map(|directory| directory.id)
        .collect())
}

/// [`sweep`], but it costs no request to the engine unless a session has died.
pub(super) async fn sweep_if_needed(engine: &Engine, store: &Store) -> Result<()> {
    let abandoned = Directory::abandoned(store)?;
    if !abandoned.is_empty() {
        remove(engine, store, abandoned).await?;
    }
    Ok(())
}

/// Removes `sessions` with their containers. If the engine fails, the directories stay as a reminder.
pub(super) async fn remove(
    engine: &Engine,
    store: &Store,
    sessions: Vec<Directory>,
) -> Result<usize> {
    let mut containers = engine
        .containers(&format!("{STORE_LABEL}={}", store.root().display()))
        .await?;
    containers.retain(|listed| {
        let id = listed.labels[SESSION_LABEL].as_str().unwrap_or_default();
        sessions.iter().any(|session| session.id == id) || !store.sessions().join(id).exists()
    });
    // Podman will not remove a container while a service shares its network.
    let (agents, services): (Vec<_>, Vec<_>) = containers.iter().partition(|listed| {
        listed.labels["com.docker.compose.service"] == crate::compose::AGENT_SERVICE
    });
    for group in [services, agents] {
        try_join_all(group.iter().map(|listed| listed.container.remove())).await?;
    }
    sessions.into_iter().try_for_each(Directory::remove)?;
    Ok(containers.len())
}
