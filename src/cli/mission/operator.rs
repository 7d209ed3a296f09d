//! A run as the user sees it: progress on stderr, pauses, and the result.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use crate::{
    cli::progress::ProgressLine,
    host::Host,
    session::{CopySource, claim_copy},
    workspace::copy::pool::Claim,
};
use serde_json::{Value, json};
use std::path::Path;

use super::RunOptions;
use crate::{
    ask::Input,
    cli::{Context, LaunchOptions, launch, output, trust, unattended},
    error::Result,
    mission::{Event, Operator, Progress, Run, Runner, State},
    plan::{Draft, Grant},
    session::Launch,
    workspace::Workspace,
};

/// `EX_TEMPFAIL`. A script must not take a paused mission for a finished one.
const PAUSED: u8 = 75;

pub struct Console<'a> {
    context: &'a Context,
    timeout: Option<Duration>,
    pub launch: LaunchOptions,
    /// The task, if this process read it.
    pub input: Option<Input>,
}

impl<'a> Console<'a> {
    pub fn new(context: &'a Context, options: RunOptions) -> Result<Self> {
        Ok(Self {
            context,
            timeout: options.timeout.0,
            launch: unattended::launch_options(context, options.launch)?,
            input: None,
        })
    }

    pub fn runner(&self) -> Runner<'_> {
        Runner {
            host: &self.context.host,
            store: &self.context.store,
            operator: self,
            timeout: self.timeout,
            trust: self.launch.trust,
        }
    }

    /// Prints the latest answer of a run that has finished or paused, for the exit status.
    pub fn conclude(&self, run: &Run) -> Result<u8> {
        let paused = run.state == State::Paused;
        let answers = self.context.host.abbreviate(&run.directory);
        output::note(if paused {
            let trust = if self.launch.trust { " --trust" } else { "" };
            format!(
                "paused; the answers in {answers} are yours to edit, and `ramekin mission resume {}{trust}` goes on",
                run.id
            )
        } else {
            format!("finished; every step's answer is in {answers}")
        });
        let stages = &run.itinerary.stages;
        let last = run
            .itinerary
            .next()
            .unwrap_or(stages.len())
            .saturating_sub(1);
        if self.context.json {
            let steps = (0..stages.len()).map(|index| step_json(run, index));
            let steps = steps.collect::<Result<Vec<_>>>()?;
            output::print_json(&json!({
                "run": run.id,
                "mission": run.itinerary.mission,
                "state": run.state,
                "isolated": run.isolated,
                "answer": steps[last]["answer"],
                "steps": steps,
            }))?;
        } else if !(paused && output::can_ask() && io::stdout().is_terminal()) {
            unattended::print_answer(&run.answer(last)?.unwrap_or_default())?;
        }
        Ok(if paused { PAUSED } else { 0 })
    }
}

impl Operator for Console<'_> {
    fn approve(&self, workspace: &Workspace, grants: Vec<Grant>) -> Result<()> {
        trust::require_grants(self.context, workspace, grants)
    }

    fn prepare(
        &self,
        mut draft: Draft,
        id: String,
        is_first: bool,
        copy: Option<&Path>,
    ) -> Result<Launch> {
        if !is_first {
            draft.warnings.clear();
        }
        launch::prepare(
            self.context,
            draft,
            id,
            is_first && self.launch.rebuild,
            CopySource::Mission(copy),
        )
    }

    fn claim_copy(&self, host: &Host, drafts: &[Draft], id: &str) -> Result<Option<Claim>> {
        let mut progress = ProgressLine::default();
        claim_copy(host, &self.context.store, drafts, id, &mut |step| {
            progress.show(step);
        })
    }

    fn confirm_task(&self) -> Result<()> {
        self.input.as_ref().map_or(Ok(()), Input::confirm_whole)
    }

    fn tell(&self, event: Event<'_>) {
        let progress = |run: &Run, index: usize, news: String| {
            let stages = &run.itinerary.stages;
            let name = &stages[index].step.name;
            output::note(format!("[{}/{}] {name}: {news}", index + 1, stages.len()));
        };
        match event {
            Event::Asking(run, index, plan) => {
                let again = match run.itinerary.stages[index].progress {
                    Progress::CheckFailed { .. } => " again, with the check's output",
                    _ => "",
                };
                let role = plan.role.as_ref().map(|role| format!(" as {}", role.value));
                let who = plan.profile.value.clone() + &role.unwrap_or_default();
                progress(run, index, format!("asking {who}{again}"));
            }
            Event::Checking(run, index, command) => {
                progress(run, index, format!("checking `{command}`"));
            }
            Event::Done(run, index) => {
                let report = run.itinerary.stages[index].report.as_ref();
                let seconds = report.map_or(0, |report| report.duration_ms.div_ceil(1000));
                let time = humantime::format_duration(Duration::from_secs(seconds));
                progress(run, index, format!("done; the agent took {time}"));
            }
            Event::Notice(notice) => output::note(notice),
        }
    }

    fn goes_on(&self, run: &Run, index: usize) -> Result<bool> {
        if !output::can_ask() {
            return Ok(false);
        }
        let answer = unattended::for_terminal(&run.answer(index)?.unwrap_or_default());
        writeln!(anstream::stderr(), "\n{answer}")?;
        let file = self.context.host.abbreviate(&run.answer_file(index));
        output::note(format!(
            "the next steps get this from {file}, which you may edit first"
        ));
        let next = &run.itinerary.stages[index + 1].step.name;
        output::confirm(&format!("Go on to `{next}`?"))
    }
}

fn step_json(run: &Run, index: usize) -> Result<Value> {
    let stage = &run.itinerary.stages[index];
    let answer = run.answer(index)?;
    let mut json = json!({
        "name": stage.step.name,
        "answer": answer.as_deref().map(String::from_utf8_lossy),
    });
    if let (Some(fields), Value::Object(report)) = (json.as_object_mut(), json!(stage.report)) {
        fields.extend(report);
    }
    Ok(json)
}
