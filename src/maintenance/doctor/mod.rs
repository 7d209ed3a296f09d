//! Finding out whether sessions work on this machine, by running one.

mod round_trip;
mod sharing;
mod trial;

use serde::Serialize;

use super::{Subject, subject};
use crate::{
    engine::{
        Engine, UNLIMITED_HINT,
        image::{self, Rebuild, Recipe, Report},
    },
    error::{Error, Kind, Result},
    host::Host,
    plan::{Draft, Request},
    session::cancellable,
    store::Store,
};

/// Agents are released every few days, and providers retire old ones.
const STALE_DAYS: i64 = 30;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Warning,
    Failed,
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    fn new(name: &'static str, status: Status, detail: impl Into<String>) -> Self {
        Self {
            name,
            status,
            detail: detail.into(),
            fix: None,
        }
    }

    fn fix(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub checks: Vec<Check>,
    pub image: Option<String>,
    pub image_created: Option<jiff::Timestamp>,
    pub agent_version: Option<String>,
}

impl Findings {
    pub fn failures(&self) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == Status::Failed)
            .count()
    }

    /// The value, or else `None` and a failed check. Only a signal ends the examination.
    fn attempt<T>(&mut self, name: &'static str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind == Kind::Cancelled => Err(error),
            Err(error) => {
                let check = Check::new(name, Status::Failed, error.to_string());
                let fix = error
                    .hint
                    .unwrap_or_else(|| "mend that, and run `ramekin doctor` again".into());
                self.checks.push(check.fix(fix));
                Ok(None)
            }
        }
    }

    fn pass(&mut self, name: &'static str, detail: impl Into<String>) {
        self.checks.push(Check::new(name, Status::Ok, detail));
    }
}

/// Every check, in order. Those that an earlier failure made impossible are listed as skipped.
const CHECKS: [&str; 9] = [
    "config",
    "engine",
    "compose",
    "image",
    "session",
    "sharing",
    "ownership",
    "copy",
    "tunnel",
];

pub fn examine(
    host: &Host,
    store: &Store,
    request: Request,
    report: &mut Report<'_>,
) -> Result<Findings> {
    let mut findings = Findings::default();
    let request = Request {
        action: trial::action(),
        ..request
    };
    let draft = config(host, store, &request, &mut findings)?;
    let host = subject::guarded(host);
    let engine = engine(&host, store, &mut findings)?;
    if let Some((draft, engine)) = draft.zip(engine) {
        let built = image(&host, store, &engine, &draft, &mut findings, report);
        if findings.attempt("image", built)?.is_some() {
            let tried = trial::run(&host, store, draft, report);
            let checks = findings.attempt("session", tried)?;
            findings.checks.extend(checks.into_iter().flatten());
        }
    }
    for name in CHECKS {
        if findings.checks.iter().all(|check| check.name != name) {
            findings
                .checks
                .push(Check::new(name, Status::Skipped, "not tried"));
        }
    }
    findings.checks.sort_by_key(|check| {
        CHECKS
            .iter()
            .position(|name| *name == check.name)
            .unwrap_or(CHECKS.len())
    });
    Ok(findings)
}

fn config(
    host: &Host,
    store: &Store,
    request: &Request,
    findings: &mut Findings,
) -> Result<Option<Draft>> {
    let resolved = Subject::load(host, store, request)
        .and_then(|subject| Ok((subject.resolver.resolve(request)?, subject.passed_over)));
    let Some((draft, passed_over)) = findings.attempt("config", resolved)? else {
        return Ok(None);
    };
    let profile = format!("profile {}", draft.profile.value);
    match passed_over {
        None => findings.pass(
            "config",
            format!("{profile} in {}", host.abbreviate(&draft.workspace.root)),
        ),
        Some(Error {
            kind: Kind::Untrusted,
            ..
        }) => {
            let detail = format!("{profile}, without this project's config, which is not approved");
            findings.checks.push(
                Check::new("config", Status::Warning, detail).fix("review it with `ramekin trust`"),
            );
        }
        Some(reason) => findings.pass(
            "config",
            format!("{profile} in an empty directory, since {reason}"),
        ),
    }
    Ok(Some(draft))
}

fn engine(host: &Host, store: &Store, findings: &mut Findings) -> Result<Option<Engine>> {
    let Some(mut engine) = findings.attempt("engine", cancellable(Engine::reach(host, store)))?
    else {
        return Ok(None);
    };
    let facts = &engine.facts;
    let traits = [
        (facts.rootless, ", rootless"),
        (facts.virtual_machine, ", in a VM"),
        (
            facts.selinux,
            ", with SELinux labels turned off for sessions",
        ),
    ];
    let traits: String = traits
        .into_iter()
        .filter_map(|(applies, text)| applies.then_some(text))
        .collect();
    findings.pass(
        "engine",
        format!(
            "{} {} at {}{traits}",
            engine.name(),
            facts.version,
            engine.address()
        ),
    );
    if !facts.limits {
        let detail = "this engine cannot limit a session's memory, processors or processes";
        findings
            .checks
            .push(Check::new("limits", Status::Warning, detail).fix(UNLIMITED_HINT));
    }
    let found = cancellable(engine.renew_compose(host, store));
    Ok(findings.attempt("compose", found)?.map(|()| {
        findings.pass(
            "compose",
            format!(
                "{} at {}",
                engine.facts.compose_version,
                host.abbreviate(&engine.compose)
            ),
        );
        engine
    }))
}

fn image(
    host: &Host,
    store: &Store,
    engine: &Engine,
    draft: &Draft,
    findings: &mut Findings,
    report: &mut Report<'_>,
) -> Result<()> {
    let recipe = Recipe::new(host, store, draft)?;
    let (facts, oldest) = cancellable(async {
        let facts = image::ensure(engine, host, &recipe, Rebuild::Nothing, report).await?;
        // The last layer is made again for any small reason, so its age says nothing.
        let source = recipe.agent_tag().or(recipe.base_tag()).or(draft
            .image
            .ready
            .as_ref()
            .map(|ready| ready.value.as_str()));
        Ok((facts, engine.image(source.unwrap_or(recipe.tag())).await?))
    })?;
    findings.image = Some(recipe.tag().into());
    findings.image_created = oldest.and_then(|image| image.created);
    findings.agent_version = facts.agent_version;
    let days = findings.image_created.map_or(0, |created| {
        jiff::Timestamp::now().duration_since(created).as_hours() / 24
    });
    findings.checks.push(describe_image(
        draft,
        findings.agent_version.as_deref(),
        days,
    ));
    Ok(())
}

fn describe_image(draft: &Draft, version: Option<&str>, days: i64) -> Check {
    let version = version
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    let age = match days {
        ..1 => "less than a day ago".into(),
        1 => "a day ago".into(),
        _ => format!("{days} days ago"),
    };
    let detail = format!("{}{version}, built {age}", draft.agent.name);
    if days > STALE_DAYS
        && draft.image.ready.is_none()
        && draft.agent.npm.is_some()
        && draft.agent.version.is_none()
    {
        Check::new("image", Status::Warning, detail)
            .fix("`ramekin update` fetches the newest agent and base")
    } else {
        Check::new("image", Status::Ok, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_agent_is_pointed_out_unless_it_is_pinned() {
        let mut draft = Draft::default();
        (draft.agent.name, draft.agent.npm) = ("helper".into(), Some("helper".into()));
        assert_eq!(describe_image(&draft, Some("1.0.0"), 3).status, Status::Ok);
        let old = describe_image(&draft, Some("1.0.0"), 45);
        assert_eq!(
            (old.status, old.detail.as_str()),
            (Status::Warning, "helper 1.0.0, built 45 days ago")
        );
        draft.agent.version = Some("1.0.0".into());
        assert_eq!(describe_image(&draft, Some("1.0.0"), 45).status, Status::Ok);
    }
}
