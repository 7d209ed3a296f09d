//! `mission list`.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    cli::{Context, output},
    config::{Mission, syntax::Problems},
    error::Result,
    mission::{Run, State},
    plan::Resolver,
};

pub fn show(context: &Context, all: bool) -> Result<u8> {
    let mut problems = Problems::default();
    let resolver = Resolver::inspect(&context.host, &context.store, &mut problems)?;
    // A run has its own config, so it can be found and resumed whatever state today's is in.
    if let Err(error) = problems.first() {
        output::note(format!(
            "missions may be missing; `ramekin check` explains: {error}"
        ));
    }
    let missions = resolver.config().missions();
    let mut runs = Run::all(&context.store, &resolver.workspace().root)?;
    runs.retain(|run| all || run.state != State::Finished);

    if context.json {
        output::print_json(&json!({
            "missions": missions.into_values().map(mission_json).collect::<Vec<_>>(),
            "runs": runs.iter().map(run_json).collect::<Vec<_>>(),
        }))?;
        return Ok(0);
    }
    let rows: Vec<_> = missions.into_values().map(mission_row).collect();
    output::print(output::table(["MISSION", "STEPS", "DESCRIPTION"], &rows))?;
    if !runs.is_empty() {
        let rows: Vec<_> = runs.iter().map(run_row).collect();
        let headings = ["RUN", "MISSION", "STATE", "NEXT STEP", "AGE", "TASK"];
        output::print(format!("\n{}", output::table(headings, &rows)))?;
    }
    Ok(0)
}

fn mission_row(mission: &Mission) -> [String; 3] {
    let steps: Vec<_> = mission.steps.iter().map(|step| &*step.name).collect();
    let description = mission.description.clone().unwrap_or_default();
    [mission.name.clone(), steps.join(", "), description]
}

fn mission_json(mission: &Mission) -> Value {
    let steps = mission.steps.iter().map(|step| {
        json!({
            "name": step.name,
            "profile": step.profile,
            "role": step.role,
            "checks": step.checks,
            "pause": step.pause,
        })
    });
    json!({
        "name": mission.name,
        "description": mission.description,
        "steps": steps.collect::<Vec<_>>(),
        "origin": mission.origin,
    })
}

fn run_row(run: &Run) -> [String; 6] {
    let copy = if run.isolated { " (isolated)" } else { "" };
    [
        run.id.clone(),
        format!("{}{copy}", run.itinerary.mission),
        format!("{:?}", run.state).to_lowercase(),
        next_step(run).unwrap_or_default().into(),
        output::age(run.started, Timestamp::now()),
        run.title.clone(),
    ]
}

fn run_json(run: &Run) -> Value {
    json!({
        "run": run.id,
        "mission": run.itinerary.mission,
        "state": run.state,
        "next_step": next_step(run),
        "isolated": run.isolated,
        "started": run.started,
        "task": run.title,
        "directory": run.directory,
    })
}

fn next_step(run: &Run) -> Option<&str> {
    Some(&run.itinerary.stages[run.itinerary.next()?].step.name)
}
