use bytesize::ByteSize;
use serde_json::json;

use super::{Context, output, progress::ProgressLine, verdict};
use crate::{
    error::{Kind, Result},
    maintenance::prune::{self, Item, Options},
};

/// Remove unused images, and other things that can be made again
#[derive(clap::Args)]
pub struct Args {
    /// Show what would be removed, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Also remove the images that were used lately, unless a session is using them
    #[arg(long)]
    images: bool,
    /// Also remove every workspace's caches and idle copies, unless a session is using them
    #[arg(long)]
    caches: bool,
}

pub fn run(
    context: &Context,
    Args {
        dry_run,
        images,
        caches,
    }: Args,
) -> Result<u8> {
    let mut progress = ProgressLine::default();
    let options = Options {
        dry_run,
        images,
        caches,
    };
    let items = prune::prune(&context.host, &context.store, options, &mut |step| {
        progress.show(step);
    })?;
    let (removed, stuck): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.error.is_none());
    let bytes = removed.iter().map(|item| item.bytes).sum();

    let text = if removed.is_empty() {
        "nothing to remove\n".into()
    } else {
        let rows: Vec<_> = removed.iter().copied().map(row).collect();
        let verb = if dry_run { "would free" } else { "freed" };
        format!(
            "{}{verb} about {}\n",
            output::table(["KIND", "NAME", "SIZE"], &rows),
            size(bytes)
        )
    };
    let failure = (!stuck.is_empty()).then(|| {
        let reasons = stuck.iter().map(|item| {
            format!(
                "{}: {}",
                item.name,
                item.error.as_deref().unwrap_or_default()
            )
        });
        Kind::Io
            .error(format!(
                "could not remove {}",
                reasons.collect::<Vec<_>>().join("\nor ")
            ))
            .hint(
                "files that an agent made with `sudo` need `sudo rm -r`, or `podman unshare rm -r`",
            )
    });
    let json = json!({ "dry_run": dry_run, "removed": removed, "bytes": bytes });
    verdict::deliver(context, json, &text, failure)
}

fn row(item: &Item) -> [String; 3] {
    [
        format!("{:?}", item.kind).to_lowercase(),
        item.name.clone(),
        size(item.bytes),
    ]
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
