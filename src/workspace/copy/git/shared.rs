//! The objects that a workspace's copies share: all that the host's carried refs reach, and no more.
//!
//! They are layers of packs, each with the objects that its tips add to those below it. When the user
//! rewrites or deletes a branch, its layer and those above it are made again, so a secret that was
//! once committed goes with it. Each copy has hard links to the packs, which a later change leaves alone.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    HostRepository, HostState,
    history::{self, History, Received, Roots, lines, pack_files},
    lfs,
};
use crate::{
    error::Result,
    store::{self, Lock},
    text,
    workspace::copy::{
        Original, RelPath,
        version::{Id, parse_id},
    },
};

/// Each one slows git a little, so past this the upper ones are made one.
const MAX_LAYERS: usize = 16;

/// History this old is seldom rewritten. It is the lowest layer, and most of a large repository.
const SETTLED: &str = "--before=1.month.ago";

#[derive(Default, Deserialize, Serialize)]
struct Layer {
    tips: Vec<String>,
    #[serde(flatten)]
    received: Received,
}

impl Layer {
    fn tips(&self) -> impl Iterator<Item = Id> {
        self.tips.iter().filter_map(|id| parse_id(id.as_bytes()))
    }
}

/// In a copy's history: a digest of the state that it was filled for, while it holds nothing else.
const FILLED_FOR: &str = "filled-for";

/// Makes `own`, a copy's history, hold what `state` needs and nothing else.
pub fn fill(
    original: &Original,
    path: &RelPath,
    host: &HostRepository,
    state: &HostState,
    own: &History,
) -> Result<()> {
    let staged = state
        .state
        .index
        .values()
        .flat_map(super::state::Staged::objects);
    let roots = Roots {
        tips: state.state.temporary_tips(),
        blobs: staged.collect(),
    };
    let tips = state.tips();
    let ids = [&tips, &roots.tips, &roots.blobs].map(|ids| {
        ids.iter()
            .flat_map(Id::as_slice)
            .copied()
            .collect::<Vec<_>>()
    });
    let digest = text::digest(
        ids.iter()
            .map(Vec::as_slice)
            .chain([state.inbound.shallow()]),
    );
    let stamp = own.dir.join(FILLED_FOR);
    // git-lfs may have fetched more since.
    if !host.lfs_objects().exists() && fs_err::read_to_string(&stamp).is_ok_and(|it| it == digest) {
        return Ok(());
    }
    store::optional(fs_err::remove_file(&stamp))?;

    let dir = original.storage.history().join(History::name(path));
    let mut wanted_lfs = BTreeSet::new();
    {
        let _turn = Lock::exclusive(&dir.with_extension("lock"))?;
        let mut shared = History::open(original.git()?, dir, host.hash)?;
        shared.is_partial = state.is_partial;
        let layers = refresh(&shared, host, state, &tips)?;
        let files = pack_files(&shared.dir);
        let names: BTreeSet<_> = files.iter().map(|(_, file)| file.file_name()).collect();
        for (_, file) in pack_files(&own.dir)
            .iter()
            .filter(|(_, it)| !names.contains(&it.file_name()))
        {
            fs_err::remove_file(file)?;
        }
        for (_, file) in &files {
            let link = own
                .objects()
                .join("pack")
                .join(file.file_name().unwrap_or_default());
            if !link.exists() {
                fs_err::hard_link(file, link)?;
            }
        }
        wanted_lfs.extend(layers.into_iter().flat_map(|layer| layer.received.lfs));
    }
    own.set_shallow(state.inbound.shallow())?;
    wanted_lfs.append(&mut own.receive(host, &roots, &tips)?.lfs);
    lfs::retain(&own.lfs_objects(), &wanted_lfs)?;
    lfs::lend(&host.lfs_objects(), &own.lfs_objects(), &wanted_lfs)?;
    Ok(fs_err::write(stamp, digest)?)
}

/// Adds to a copy's history while its session runs.
pub fn extend(
    host: &HostRepository,
    own: &History,
    roots: &Roots,
    known: &BTreeSet<Id>,
) -> Result<()> {
    if roots.blobs.is_empty() && roots.tips.is_subset(known) {
        return Ok(());
    }
    forget_filling(own)?;
    let received = own.receive(host, roots, known)?;
    Ok(lfs::lend(
        &host.lfs_objects(),
        &own.lfs_objects(),
        &received.lfs,
    )?)
}

/// Call this before anything is added to a copy's history.
pub fn forget_filling(own: &History) -> Result<()> {
    Ok(store::optional(fs_err::remove_file(own.dir.join(FILLED_FOR))).map(drop)?)
}

fn refresh(
    shared: &History,
    host: &HostRepository,
    state: &HostState,
    tips: &BTreeSet<Id>,
) -> Result<Vec<Layer>> {
    let manifest = shared.dir.join("layers.json");
    // It can all be made again.
    let mut layers: Vec<Layer> = store::read_json(&manifest)
        .ok()
        .flatten()
        .unwrap_or_default();
    let mut valid = if layers.len() > MAX_LAYERS {
        1
    } else {
        layers.len()
    };
    if shared.set_shallow(state.inbound.shallow())? {
        valid = 0;
    }
    let source = shared.git.borrowing(&[&host.objects()]);
    let is_reachable = |layers: &[Layer]| {
        let old = layers.iter().flat_map(Layer::tips).collect();
        history::list(&source, &old, tips).is_ok_and(|lost| lost.is_empty())
    };
    let is_whole = |layer: &Layer| {
        let mut packs = layer.received.packs.iter();
        packs.all(|pack| shared.objects().join(format!("pack/{pack}.idx")).exists())
    };
    valid = valid.min(layers.iter().take_while(|it| is_whole(it)).count());
    if !is_reachable(&layers[..valid]) {
        valid = layers
            .chunks(1)
            .take(valid)
            .take_while(|it| is_reachable(it))
            .count();
    }
    let is_changed = valid < layers.len();
    layers.truncate(valid);
    if is_changed {
        store::write_json(&manifest, &layers)?;
    }
    for (pack, file) in pack_files(&shared.dir) {
        if !layers
            .iter()
            .any(|layer| layer.received.packs.contains(&pack))
        {
            fs_err::remove_file(file)?;
        }
    }

    let mut additions = Vec::new();
    if let Some(commit) = state.state.commit().filter(|_| layers.is_empty()) {
        let settled = source.run([
            "rev-list",
            "-1",
            "--first-parent",
            SETTLED,
            &commit.to_string(),
        ])?;
        additions.push(BTreeSet::from_iter(parse_id(&settled)));
    }
    additions.push(tips.clone());
    for tips in additions {
        let known: BTreeSet<_> = layers.iter().flat_map(Layer::tips).collect();
        let roots = Roots {
            tips: &tips - &known,
            ..Roots::default()
        };
        if !roots.is_empty() {
            layers.push(Layer {
                received: shared.receive(host, &roots, &known)?,
                tips: lines(&roots.tips).lines().map(Into::into).collect(),
            });
            store::write_json(&manifest, &layers)?;
        }
    }
    Ok(layers)
}
