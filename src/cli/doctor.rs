use super::{
    Context,
    output::{BAD, BOLD, DIM, GOOD, WARN},
    progress::ProgressLine,
    verdict,
};
use crate::{
    error::{Kind, Result},
    maintenance::doctor::{self, Check, Status},
    plan::Action,
    text::printable_lines,
};

/// Try the engine, file sharing, the tunnel and the config, and say how to mend what fails
#[derive(clap::Args)]
pub struct Args {}

/// Where a check's detail begins.
const MARGIN: &str = "\n                    ";

pub fn run(context: &Context, _: Args) -> Result<u8> {
    let mut progress = ProgressLine::default();
    let request = context.request(Action::default());
    let findings = doctor::examine(&context.host, &context.store, request, &mut |step| {
        progress.show(step);
    })?;
    drop(progress);
    let failure = (findings.failures() > 0).then(|| {
        Kind::CheckFailed
            .error(format!("{} of the checks failed", findings.failures()))
            .hint("apply the fixes, and run `ramekin doctor` again")
    });
    let text: String = findings.checks.iter().map(describe).collect();
    verdict::deliver(context, serde_json::to_value(&findings)?, &text, failure)
}

fn describe(check: &Check) -> String {
    let (style, word) = match check.status {
        Status::Ok => (GOOD, "ok"),
        Status::Warning => (WARN, "warning"),
        Status::Failed => (BAD, "failed"),
        Status::Skipped => (DIM, "skipped"),
    };
    let indent = |text: &str| printable_lines(text).replace('\n', MARGIN);
    let fix = check
        .fix
        .as_ref()
        .map(|fix| format!("{MARGIN}{BOLD}fix:{BOLD:#} {}", indent(fix)));
    format!(
        "{style}{word:9}{style:#}{:11}{}{}\n",
        check.name,
        indent(&check.detail),
        fix.unwrap_or_default()
    )
}
