use serde_json::json;

use super::{Context, output, progress::ProgressLine, report, verdict};
use crate::{
    error::{Error, Kind, Result},
    maintenance::{
        Subject,
        update::{self, Change, Outcome},
    },
    plan::Action,
};

/// Fetch the newest agents and base image; with `-p`, only that profile's agent and the base
#[derive(clap::Args)]
pub struct Args {
    /// Leave the base as it is, so that no project's toolchain is built again
    #[arg(long)]
    agents: bool,
}

pub fn run(context: &Context, Args { agents }: Args) -> Result<u8> {
    let request = context.request(Action::default());
    let subject = Subject::load(&context.host, &context.store, &request)?;
    if subject
        .passed_over
        .is_some_and(|reason| reason.kind == Kind::Untrusted)
    {
        output::note("this project's config is left out until `ramekin trust` approves it");
    }
    let mut progress = ProgressLine::default();
    let changes = update::update(&subject.resolver, &request, !agents, &mut |step| {
        progress.show(step);
    })?;
    drop(progress);

    for error in changes.iter().filter_map(|change| change.error.as_ref()) {
        report::error(error, false);
    }
    let rows: Vec<_> = changes.iter().map(row).collect();
    let table = output::table(["NAME", "OLD", "NEW", "RESULT"], &rows);
    let json: Vec<_> = changes.iter().map(to_json).collect();
    verdict::deliver(
        context,
        json!({ "updates": json }),
        &table,
        failure(&changes),
    )
}

fn row(change: &Change) -> [String; 4] {
    let version = |version: &Option<String>| version.clone().unwrap_or_else(|| "-".into());
    let result = match change.outcome {
        Outcome::Installed => "installed",
        Outcome::Updated => "updated",
        Outcome::Current => "up to date",
        Outcome::Pinned => "pinned",
        Outcome::NotManaged => "not installed by ramekin",
        Outcome::Unreachable => "not checked: the pull failed",
        Outcome::Failed => "failed",
    };
    [
        change.name.clone(),
        version(&change.old),
        version(&change.new),
        result.into(),
    ]
}

fn to_json(change: &Change) -> serde_json::Value {
    json!({
        "name": change.name,
        "old": change.old,
        "new": change.new,
        "result": change.outcome,
        "error": change.error.as_ref().map(report::to_json),
    })
}

fn failure(changes: &[Change]) -> Option<Error> {
    let failed = changes
        .iter()
        .filter(|change| change.outcome == Outcome::Failed);
    let names: Vec<_> = failed.map(|change| change.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        Kind::BuildFailed
            .error(format!("could not update {}", names.join(", ")))
            .hint("what was installed before is still in place")
    })
}
