use std::io::Write;

use serde_json::{Value, json};

use super::{Context, changes, output, report};
use crate::{
    authoring::{
        check::{self, Findings},
        edit::{Change, Editor},
    },
    config::syntax::Problems,
    error::{Error, Kind, Result},
    plan::Resolver,
};

/// Validate every definition, selected or not, and report all problems
#[derive(clap::Args)]
pub struct Args {
    /// Show and make the mechanical repairs first
    #[arg(long)]
    fix: bool,
}

pub fn run(context: &Context, Args { fix }: Args) -> Result<u8> {
    let fixed = if fix { repair(context)? } else { Vec::new() };
    let findings = check::run(&context.host, &context.store)?;
    let failure = failure(&findings);
    if context.json {
        let fixed: Vec<_> = fixed
            .iter()
            .map(|change| change.path.to_string_lossy())
            .collect();
        let mut record = json!({
            "problems": findings.errors.iter().map(describe).collect::<Vec<_>>(),
            "warnings": findings.warnings.iter().map(describe).collect::<Vec<_>>(),
            "fixed": fixed,
        });
        if let Some(failure) = &failure {
            record["error"] = report::to_json(failure);
        }
        output::print_json(&record)?;
        return Ok(failure.map_or(0, |failure| failure.status));
    }
    for error in &findings.errors {
        writeln!(anstream::stderr(), "{}", report::render(error))?;
    }
    for warning in &findings.warnings {
        output::note(format!("warning: {warning}"));
    }
    failure.map_or(Ok(()), Err)?;
    output::print(match findings.files {
        0 => "No problems: there are no config files, so the built-ins apply.\n".into(),
        files => format!("No problems in {}.\n", count(files, "config file")),
    })?;
    if findings.is_repairable {
        output::note("there are KDL v1 spellings, which work; `ramekin check --fix` updates them");
    }
    Ok(0)
}

fn repair(context: &Context) -> Result<Vec<Change>> {
    let resolver = Resolver::inspect(&context.host, &context.store, &mut Problems::default())?;
    let mut editor = Editor::open(&resolver)?;
    editor.repair();
    let fixed = editor.save()?;
    for change in fixed.iter().filter(|_| !context.json) {
        let name = context.host.abbreviate(&change.path);
        let [before, after] =
            [&change.before, &change.after].map(|text| text.replace("\r\n", "\n"));
        output::print(changes::render(
            &name,
            &name,
            &changes::hunks(&before, &after),
        ))?;
    }
    Ok(fixed)
}

fn failure(findings: &Findings) -> Option<Error> {
    let total = Some(findings.errors.len()).filter(|total| *total > 0)?;
    Some(
        Kind::CheckFailed
            .error(format!("found {}", count(total, "problem")))
            .hint(if findings.is_repairable {
                "`ramekin check --fix` makes the mechanical repairs"
            } else {
                "correct the config, and run `ramekin check` again"
            }),
    )
}

fn describe(error: &Error) -> Value {
    let place = error.excerpts.first();
    json!({
        "kind": error.kind,
        "message": error.message,
        "hint": error.hint,
        "file": place.map(|place| &place.file),
        "line": place.map(|place| place.line),
    })
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
