use serde::Serialize;
use serde_json::json;

use crate::{
    authoring::listing::{self, Standing},
    cli::{
        Context,
        config::origin::Origins,
        output::{self, BOLD},
    },
    config::{Family, Item, Setting},
    error::Result,
    plan::Resolver,
    text::printable,
};

#[derive(Serialize)]
struct Row {
    field: &'static str,
    #[serde(flatten)]
    setting: Setting<String>,
}

pub fn run(context: &Context, resolver: &Resolver, name: &str) -> Result<()> {
    let lineage = resolver.config().inherit(Family::Profile, name)?;
    let origins = Origins::new(&context.host, &resolver.workspace().root);
    let merged = &lineage.merged;
    let rows = merged.entries().map(|entry| Row {
        field: entry.key.field,
        setting: merged.setting(
            entry,
            describe(&entry.item, &origins).unwrap_or_else(|| entry.key.name.clone()),
        ),
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| row.field);
    if context.json {
        let standing = Standing::of(resolver, name);
        return output::print_json(&json!({
            "name": name,
            "origin": lineage.chain[0].origin,
            "ancestors": lineage.ancestors(),
            "description": merged.description(),
            "agent": merged.agent(),
            "args": merged.args(),
            "eligible": standing.eligible,
            "reason": standing.reason,
            "problem": standing.problem,
            "settings": rows,
        }));
    }
    let chain: Vec<_> = lineage
        .chain
        .iter()
        .map(|link| printable(&link.name))
        .collect();
    let place = printable(&origins.place(&lineage.chain[0].origin));
    let state = match listing::eligibility(resolver, name) {
        Ok(()) => "ready".into(),
        Err(obstacle) => printable(&obstacle.error.message),
    };
    let cells = |row: &Row| {
        [
            row.field.into(),
            row.setting.value.clone(),
            origins.story(&row.setting),
        ]
    };
    let rows: Vec<_> = rows.iter().map(cells).collect();
    let table = output::table(["SETTING", "VALUE", "FROM"], &rows);
    output::print(format!(
        "{BOLD}{}{BOLD:#} ({place})\n{state}\n\n{table}",
        chain.join(" → ")
    ))
}

/// An item's value, unless its key says it all.
fn describe(item: &Item, origins: &Origins) -> Option<String> {
    Some(match item {
        Item::Env(variable) => match &variable.value {
            Some(value) => format!("{}={value}", variable.name),
            None => format!("{} (the host's)", variable.name),
        },
        Item::Mount(rule) => {
            let access = if rule.writable {
                "writable"
            } else {
                "read-only"
            };
            format!(
                "{} at {} ({access})",
                origins.path(&rule.source),
                rule.target.display()
            )
        }
        Item::Mask(path) => format!("{} (hidden)", origins.path(path)),
        Item::Cache(rule) => format!("{} at {}", rule.name, origins.path(&rule.target)),
        Item::Secret(secret) if !secret.hosts.is_empty() => {
            let hosts: Vec<_> = secret.hosts.iter().map(ToString::to_string).collect();
            format!("{} for {}", secret.name, hosts.join(", "))
        }
        Item::Service(service) => format!("{} ({})", service.name, service.image),
        Item::Files(mode) => mode.to_string(),
        Item::Network(mode) => mode.to_string(),
        Item::Port(mapping) => mapping.to_string(),
        Item::Memory(bytes) => bytesize::ByteSize(*bytes).to_string(),
        Item::Cpus(count) => count.to_string(),
        Item::Pids(count) => count.to_string(),
        Item::SshAgent(on) | Item::Sudo(on) | Item::Disabled(on) => on.to_string(),
        Item::Image(text)
        | Item::Agent(text)
        | Item::Arg(text)
        | Item::Role(text)
        | Item::Description(text) => text.clone(),
        _ => return None,
    })
}
