use super::{Context, output, progress::ProgressLine, trust};
use crate::{
    engine::{
        Engine,
        image::{self, Lease, Rebuild, Recipe},
    },
    error::Result,
    plan::{self, Action},
    session,
};

/// Build a profile's images without starting a session
#[derive(clap::Args)]
pub struct Args {
    /// Build them again, without cached layers
    #[arg(long)]
    rebuild: bool,
    /// Accept what the project's config asks for, for this run only
    #[arg(long)]
    trust: bool,
}

pub fn run(context: &Context, Args { rebuild, trust }: Args) -> Result<u8> {
    let store = &context.store;
    let draft = plan::resolve(&context.host, store, &context.request(Action::default()))?;
    trust::require(context, &draft, trust)?;
    let host = context.host.outside(&draft.workspace.root);
    let recipe = Recipe::new(&host, store, &draft)?;
    store.create()?;
    let _images = Lease::take(store, &recipe, &draft)?;
    let mut progress = ProgressLine::default();
    let facts = session::cancellable(async {
        let engine = Engine::find(&host, store).await?;
        image::ensure(
            &engine,
            &host,
            &recipe,
            Rebuild::everything_if(rebuild),
            &mut |step| progress.show(step),
        )
        .await
    })?;
    drop(progress);
    if context.json {
        output::print_json(
            &serde_json::json!({ "image": recipe.tag(), "agent_version": facts.agent_version }),
        )?;
    } else {
        output::print(format!("{}\n", recipe.tag()))?;
    }
    Ok(0)
}
