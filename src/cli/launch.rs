//! The steps that every command which starts a session shares.

use super::{Context, LaunchOptions, output, picker, progress::ProgressLine, trust};
use crate::{
    engine::image::Rebuild,
    error::Result,
    plan::{Action, Plan, Request, Resolver},
    session::{self, DETACH_KEY, Ended, Launch, Outcome},
    workspace::isolated::Copy,
};

/// Runs `request` in a new session on this terminal or these pipes, or with `-d` in the background.
pub fn run(context: &Context, request: Request, options: LaunchOptions) -> Result<u8> {
    let options = options.or(context.launch);
    let id = session::new_id()?;
    let plan = approved_plan(context, request, options, &id)?;
    let launch = prepare(context, plan, id.clone(), options.rebuild)?;
    let outcome = if options.detach {
        launch.background(&notify)?
    } else {
        if session::is_interactive() {
            output::note(greeting(context, &launch));
        }
        launch.foreground(&notify)?
    };
    if options.detach && matches!(outcome, Outcome::Detached) {
        if context.json {
            output::print_json(&serde_json::json!({ "id": id }))?;
        } else {
            output::print(format!("{id}\n"))?;
        }
        return Ok(0);
    }
    conclude(&id, outcome)
}

/// The plan for session `id`, once the user has accepted what the project asks for.
pub fn approved_plan(
    context: &Context,
    mut request: Request,
    options: LaunchOptions,
    id: &str,
) -> Result<Plan> {
    let store = &context.store;
    let resolver = Resolver::load(
        &context.host,
        store,
        request.dir.as_deref(),
        request.no_workspace.as_deref(),
    )?;
    if options.isolate {
        request.isolated = Some(Copy::path(store, resolver.workspace(), id));
    }
    // A script must get the profile that it counts on, even when it runs from a terminal.
    let plan = match request.action {
        Action::Headless(_) => resolver.resolve(&request)?,
        _ => picker::resolve(context, &resolver, &request)?,
    };
    trust::require(context, &plan, options.trust)?;
    Ok(plan)
}

/// Makes an approved plan ready to start, showing the progress of any build.
pub fn prepare(context: &Context, plan: Plan, id: String, rebuild: bool) -> Result<Launch> {
    let rebuild = Rebuild::everything_if(rebuild);
    let mut progress = ProgressLine::default();
    let launch = Launch::prepare(
        &context.host,
        &context.store,
        plan,
        id,
        rebuild,
        &mut |step| progress.show(step),
    )?;
    drop(progress);
    let plan = launch.plan();
    plan.warnings.iter().for_each(output::note);
    Ended::take_unreported(&context.store, &plan.workspace.root)?
        .iter()
        .for_each(output::note);
    Ok(launch)
}

pub fn notify(notice: &str) {
    output::note(notice);
}

/// Says how the user's time in a session ended, for the exit status.
pub fn conclude(id: &str, outcome: Outcome) -> Result<u8> {
    match outcome {
        Outcome::Ended(ending) => {
            ending.notices.iter().for_each(output::note);
            ending.result
        }
        Outcome::Detached => {
            output::note(format!(
                "detached; `ramekin attach {id}` returns, and `ramekin stop {id}` ends it"
            ));
            Ok(0)
        }
    }
}

fn greeting(context: &Context, launch: &Launch) -> String {
    let plan = launch.plan();
    let role = plan
        .role
        .as_ref()
        .map(|role| format!(" as {}", role.value))
        .unwrap_or_default();
    let copy = if plan.isolated.is_some() {
        "a copy of "
    } else {
        ""
    };
    let selinux = if launch.engine().facts.selinux {
        ", without SELinux labels"
    } else {
        ""
    };
    let workspace = context.host.abbreviate(&plan.workspace.root);
    format!(
        "{}{role} in {copy}{workspace}{selinux} ({DETACH_KEY} detaches)",
        plan.profile.value
    )
}
