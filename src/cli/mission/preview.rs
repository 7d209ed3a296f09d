//! `mission run --dry-run`. Like `config`, it needs no engine and no approval, and writes nothing.

use serde_json::json;

use crate::{
    cli::{Context, output},
    error::Result,
    mission::{Itinerary, Stage},
    plan::{Draft, ImageFacts, Resolver, unapproved},
};

pub fn show(
    context: &Context,
    resolver: &Resolver,
    (itinerary, drafts): &(Itinerary, Vec<Draft>),
    trust: bool,
) -> Result<u8> {
    let pending = resolver.approvals()?.pending(Itinerary::grants(drafts));
    let steps = itinerary.stages.iter().zip(drafts);
    if context.json {
        let steps = steps.map(|(Stage { step, .. }, draft)| {
            json!({
                "name": step.name,
                "profile": draft.profile.value,
                "agent": draft.agent.name,
                "role": draft.role.as_ref().map(|role| &role.value),
                "command": draft.clone().finish(&ImageFacts::default(), &[]).command,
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

fn row((Stage { step, .. }, draft): (&Stage, &Draft)) -> [String; 5] {
    let checks = step
        .checks
        .iter()
        .map(|command| format!("check `{command}`"));
    let then: Vec<_> = checks.chain(step.pause.then(|| "pause".into())).collect();
    [
        step.name.clone(),
        draft.profile.value.clone(),
        draft.agent.name.clone(),
        draft.role.as_ref().map_or("-", |role| &role.value).into(),
        then.join(", "),
    ]
}
