//! `mission run --dry-run`. Like `config`, it needs no engine and no approval, and writes nothing.

use serde_json::json;

use crate::{
    cli::{Context, output},
    error::Result,
    mission::{Itinerary, Stage},
    plan::{Plan, Resolver, unapproved},
};

pub fn show(
    context: &Context,
    resolver: &Resolver,
    (itinerary, plans): &(Itinerary, Vec<Plan>),
    trust: bool,
) -> Result<u8> {
    let pending = resolver.approvals()?.pending(Itinerary::grants(plans));
    let steps = itinerary.stages.iter().zip(plans);
    if context.json {
        let steps = steps.map(|(Stage { step, .. }, plan)| {
            json!({
                "name": step.name,
                "profile": plan.profile.value,
                "agent": plan.agent.name,
                "role": plan.role.as_ref().map(|role| &role.value),
                "command": plan.command,
                "prompt": step.prompt,
                "checks": step.checks,
                "pause": step.pause,
            })
        });
        output::print_json(&json!({
            "mission": itinerary.mission,
            "steps": steps.collect::<Vec<_>>(),
            "unapproved": pending.iter().map(|grant| &grant.summary).collect::<Vec<_>>(),
        }))?;
    } else {
        let rows: Vec<_> = steps.map(row).collect();
        output::print(output::table(
            ["STEP", "PROFILE", "AGENT", "ROLE", "THEN"],
            &rows,
        ))?;
    }
    if !trust && !pending.is_empty() {
        output::note(unapproved(&pending).message);
    }
    Ok(0)
}

fn row((Stage { step, .. }, plan): (&Stage, &Plan)) -> [String; 5] {
    let checks = step
        .checks
        .iter()
        .map(|command| format!("check `{command}`"));
    let then: Vec<_> = checks.chain(step.pause.then(|| "pause".into())).collect();
    [
        step.name.clone(),
        plan.profile.value.clone(),
        plan.agent.name.clone(),
        plan.role.as_ref().map_or("-", |role| &role.value).into(),
        then.join(", "),
    ]
}
