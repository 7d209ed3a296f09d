//! Finding everything that is wrong with the config, without launching anything.

use std::collections::HashSet;

use crate::{
    config::{Config, Entry, Family, Item, Layer, Origin, Step, not_found, syntax::Problems},
    error::{Error, Kind, Result},
    host::Host,
    plan::{Action, Reason, Request, Resolver},
    store::Store,
};

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    /// What is valid, but probably not what was meant.
    pub warnings: Vec<Error>,
    /// Whether `--fix` would change anything.
    pub is_repairable: bool,
    pub files: usize,
}

pub fn run(host: &Host, store: &Store) -> Result<Findings> {
    let mut problems = Problems::default();
    let resolver = Resolver::inspect(host, store, &mut problems)?;
    let config = resolver.config();
    for name in config
        .agent_names()
        .filter(|name| config.agent_node(name).is_some())
    {
        problems.keep(config.agent(name));
    }
    let mut findings = Findings {
        errors: problems.errors,
        is_repairable: !problems.repairs.is_empty(),
        files: config.user_files.len() + usize::from(config.project_file.is_some()),
        ..Findings::default()
    };
    for family in [Family::Profile, Family::Role] {
        for name in config.names(family) {
            findings.errors.extend(definition(config, family, name));
            let lineage = config.inherit(family, name);
            let warnings = lineage.into_iter().flat_map(|lineage| lineage.warnings);
            findings.warnings.extend(warnings);
        }
    }
    findings.errors.extend(launches(&resolver));
    let steps = config
        .missions()
        .into_values()
        .flat_map(|mission| &mission.steps);
    findings
        .errors
        .extend(steps.flat_map(|step| self::step(&resolver, step)));
    tidy(&mut findings.errors);
    tidy(&mut findings.warnings);
    Ok(findings)
}

/// What is wrong with one name's ancestry, and with the names that its definitions use.
pub fn definition(config: &Config, family: Family, name: &str) -> Vec<Error> {
    let definitions = config.definitions(family, name);
    let entries = definitions.flat_map(|definition| &definition.entries);
    let unknown = entries.filter_map(|entry| Some(entry.blame(unknown_name(config, entry)?, "")));
    let ancestry = config.inherit(family, name).err();
    ancestry.into_iter().chain(unknown).collect()
}

fn unknown_name(config: &Config, entry: &Entry) -> Option<Error> {
    match &entry.item {
        Item::Agent(name) if config.agent_names().all(|known| known != name) => {
            config.agent(name).err()
        }
        Item::Role(name) => unknown_role(config, name),
        Item::Directive(name) => unknown_directive(config, name),
        _ => None,
    }
}

pub fn unknown_directive(config: &Config, name: &str) -> Option<Error> {
    config.directive(name).is_none().then(|| {
        let known = config.directives().into_keys();
        not_found(Kind::ConfigInvalid, "directive", name, known)
    })
}

/// A role that exists is checked where it is defined.
fn unknown_role(config: &Config, name: &str) -> Option<Error> {
    let error = config.role(name).err();
    error.filter(|error| error.kind == Kind::RoleNotFound)
}

/// What would stop the default profile, or one that a file defines, from launching.
fn launches(resolver: &Resolver) -> Vec<Error> {
    let config = resolver.config();
    let mut errors = Vec::from_iter(resolver.resolve(&Request::default()).err());
    let default = config.selection().value;
    for name in config.names(Family::Profile) {
        let Ok(mut lineage) = config.inherit(Family::Profile, name) else {
            continue;
        };
        let disabled = lineage.merged.scalar("disabled");
        if disabled.is_some_and(|entry| entry.item == Item::Disabled(true))
            || lineage.chain[0].origin.layer == Layer::BuiltIn && name != default
        {
            continue;
        }
        lineage.merged.apply(config.settings());
        errors.extend(lineage.merged.entries().filter_map(missing_source));
        // Planning runs git, so it is spared where it could only repeat the parent's result.
        let is_plain = |entry: &Entry| {
            matches!(
                entry.item,
                Item::Env(_) | Item::Arg(_) | Item::Description(_)
            )
        };
        let adds_risk = !lineage.chain[0].entries.iter().all(is_plain);
        if adds_risk && lineage.merged.agent().is_some() && name != default {
            let request = Request {
                profile: Some(name.into()),
                ..Request::default()
            };
            let error = resolver.resolve(&request).err();
            errors.extend(error.filter(|error| !errors.contains(error)).map(|error| {
                placed(
                    error,
                    &lineage.chain[0].origin,
                    &format!("the profile `{name}`"),
                )
            }));
        }
    }
    errors
}

/// A launch stops at the first of these.
fn missing_source(entry: &Entry) -> Option<Error> {
    let Item::Mount(rule) = &entry.item else {
        return None;
    };
    crate::plan::check_source(entry, rule).err()
}

fn step(resolver: &Resolver, step: &Step) -> Vec<Error> {
    let role = step.role.as_deref().filter(|name| *name != "auto");
    let role = role.and_then(|name| unknown_role(resolver.config(), name));
    let profile = step.profile.as_ref().and_then(|name| {
        let request = Request {
            profile: Some(name.clone()),
            action: Action::Headless(Vec::new()),
            ..Request::default()
        };
        let obstacle = resolver.eligibility(&request).err()?;
        (obstacle.reason != Reason::Unapproved).then_some(obstacle.error)
    });
    let errors = profile.into_iter().chain(role);
    errors
        .map(|error| placed(error, &step.origin, &format!("the step `{}`", step.name)))
        .collect()
}

/// Says what an error is about, if it does not point at a place itself.
fn placed(mut error: Error, origin: &Origin, subject: &str) -> Error {
    if let ([], Some(file), Some(line)) = (&error.excerpts[..], &origin.file, origin.line) {
        error.message = format!("{file}:{line}: in {subject}, {}", error.message);
    }
    error
}

/// Reports each mistake once, however many definitions inherit it, and in the order of the files.
fn tidy(errors: &mut Vec<Error>) {
    let place = |error: &Error| {
        let excerpt = error.excerpts.first()?;
        Some((excerpt.file.clone(), excerpt.line, excerpt.token.start))
    };
    let mut seen = HashSet::new();
    errors.retain(|error| seen.insert(place(error).ok_or_else(|| error.message.clone())));
    errors.sort_by_cached_key(|error| (error.excerpts.is_empty(), place(error)));
}
