//! The steps that every command which starts a session shares.

use super::{Context, LaunchOptions, output, picker, progress::ProgressLine, trust};
use crate::{
    engine::image::Rebuild,
    error::Result,
    plan::{Action, Draft, FileMode, Request, Resolver},
    session::{self, CopySource, DETACH_KEY, Ended, Launch, Outcome},
};

/// Runs `request` in a new session on this terminal or these pipes, or with `-d` in the background.
pub fn run(context: &Context, request: Request, options: LaunchOptions) -> Result<u8> {
    let options = options.or(context.launch);
    let id = crate::text::random_id()?;
    let draft = approved_draft(context, request, options)?;
    let launch = prepare(
        context,
        draft,
        id.clone(),
        options.rebuild,
        CopySource::Pool,
    )?;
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

/// The draft for `request`, once the user has accepted what the project asks for.
pub fn approved_draft(
    context: &Context,
    mut request: Request,
    options: LaunchOptions,
) -> Result<Draft> {
    request.files = options.files()?;
    let store = &context.store;
    let resolver = Resolver::load(
        &context.host,
        store,
        request.dir.as_deref(),
        request.no_workspace.as_deref(),
    )?;
    // A script must get the profile that it counts on, even when it runs from a terminal.
    let draft = match request.action {
        Action::Headless(_) => resolver.resolve(&request)?,
        _ => picker::resolve(context, &resolver, &request)?,
    };
    trust::require(context, &draft, options.trust)?;
    Ok(draft)
}

/// Makes an approved draft ready to start, showing the progress of any build.
pub fn prepare(
    context: &Context,
    draft: Draft,
    id: String,
    rebuild: bool,
    copy: CopySource<'_>,
) -> Result<Launch> {
    let rebuild = Rebuild::everything_if(rebuild);
    let mut progress = ProgressLine::default();
    let launch = Launch::prepare(
        &context.host,
        &context.store,
        draft,
        id,
        rebuild,
        copy,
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
    let copy = match plan.file_mode.value {
        FileMode::Live => "",
        FileMode::Isolated => "an isolated copy of ",
        FileMode::Direct => "the real directory ",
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
