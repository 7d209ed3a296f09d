use std::io::Write;

use serde_json::json;

use super::{
    Context,
    config::origin::Origins,
    output::{self, BOLD, DIM},
};
use crate::{
    error::{Kind, Result},
    plan::{self, Action, Approvals, Draft, Grant, Resolver},
    text::printable,
    workspace::Workspace,
};

/// Review and approve what this project's config asks for
#[derive(clap::Args, Clone, Copy)]
pub struct Args {
    /// Approve without being asked
    #[arg(short, long)]
    yes: bool,
    /// Withdraw every approval for this workspace
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let Args { yes, revoke } = args;
    if revoke {
        return withdraw(context);
    }
    let resolver = Resolver::load(&context.host, &context.store, None, None)?;
    let root = &resolver.workspace().root;
    let mut grants = resolver.all_grants()?;
    // A launch that cannot be planned would add nothing to the list, and leave the user guessing.
    match resolver.resolve(&context.request(Action::default())) {
        Ok(draft) => grants.extend(draft.grants),
        Err(error) if grants.is_empty() => return Err(error),
        Err(error) => output::note(format!("whatever you approve, a launch will fail: {error}")),
    }
    let asks_nothing = grants.is_empty();
    let mut approvals = resolver.approvals()?;
    let pending = approvals.pending(grants);
    if pending.is_empty() {
        output::note(if asks_nothing {
            "this project asks for nothing that needs approval"
        } else {
            "all that this project asks for is approved already"
        });
    } else {
        review(context, resolver.workspace(), &pending, yes).map_err(|error| {
            error.hint("nothing was approved; `ramekin trust --yes` approves without asking")
        })?;
        approvals.approve(&pending)?;
        output::note("approved; you will be asked again if it wants more");
    }
    if context.json {
        let approved: Vec<_> = pending.iter().map(|grant| &grant.summary).collect();
        output::print_json(&json!({ "workspace": root, "approved": approved }))?;
    }
    Ok(0)
}

/// Works whatever state the project's config is in.
fn withdraw(context: &Context) -> Result<u8> {
    let root = Workspace::locate(&context.host, None)?.root;
    let revoked = Approvals::revoke(&context.store, &root)?;
    let shown = context.host.abbreviate(&root);
    output::note(if revoked {
        format!("withdrew every approval for {shown}")
    } else {
        format!("nothing was approved for {shown}")
    });
    if context.json {
        output::print_json(&json!({ "workspace": root, "revoked": revoked }))?;
    }
    Ok(0)
}

/// Lets a launch go on only once its grants are approved. `trust` accepts them for this run.
pub(super) fn require(context: &Context, draft: &Draft, trust: bool) -> Result<()> {
    if trust {
        return Ok(());
    }
    require_grants(context, &draft.workspace, draft.grants.clone())
}

/// Asks once for those of `grants` that are not approved yet.
pub(super) fn require_grants(
    context: &Context,
    workspace: &Workspace,
    grants: Vec<Grant>,
) -> Result<()> {
    if grants.is_empty() {
        return Ok(());
    }
    let mut approvals = Approvals::load(&context.store, &workspace.root)?;
    let pending = approvals.pending(grants);
    if pending.is_empty() {
        return Ok(());
    }
    review(context, workspace, &pending, false)?;
    approvals.approve(&pending)
}

/// Lists `pending`, and succeeds if the user agrees or has `agreed` already.
fn review(context: &Context, workspace: &Workspace, pending: &[Grant], agreed: bool) -> Result<()> {
    if !agreed && !output::can_ask() {
        return Err(plan::unapproved(pending));
    }
    let origins = Origins::new(&context.host, &workspace.root);
    let project = printable(&context.host.abbreviate(&workspace.root));
    let mut screen = anstream::stderr();
    writeln!(screen, "{BOLD}The project in {project} asks to:{BOLD:#}\n")?;
    for Grant {
        summary, origin, ..
    } in pending
    {
        let (summary, place) = (printable(summary), printable(&origins.place(origin)));
        writeln!(screen, "  - {summary}  {DIM}({place}){DIM:#}")?;
    }
    writeln!(screen)?;
    if agreed || output::confirm("Allow all of this?")? {
        return Ok(());
    }
    Err(Kind::Untrusted
        .error("the project's config was not approved")
        .hint(
            "remove what you do not want from .ramekin/, or approve it later with `ramekin trust`",
        ))
}
