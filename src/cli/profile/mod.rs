mod new;
mod show;

use std::path::PathBuf;

use super::{Context, interview::Target, output, picker, tree::Tree};
use crate::{
    authoring::{self, edit::Editor, listing},
    config::Layer,
    error::Result,
    plan::{Reason, Resolver},
};

/// List, show, create and select profiles
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Draw the inheritance tree, and say which profiles cannot be launched
    List,
    /// Show a profile with all that it inherits
    Show {
        /// The profile [default: the one in use]
        name: Option<String>,
    },
    New(Box<new::Args>),
    /// Save the default profile
    Use {
        /// The profile [default: pick from a list]
        name: Option<String>,
        #[command(flatten)]
        target: Target,
    },
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let resolver = authoring::load(&context.host, &context.store)?;
    let named = |name: Option<String>| name.or_else(|| context.profile.clone());
    match args.command.unwrap_or(Command::List) {
        Command::List => list(context, &resolver),
        Command::Show { name } => {
            let name = named(name).unwrap_or_else(|| resolver.config().selection().value);
            show::run(context, &resolver, &name)
        }
        Command::New(args) => new::run(context, &resolver, *args),
        Command::Use { name, target } => choose(context, &resolver, named(name), target.layer()),
    }?;
    Ok(0)
}

fn list(context: &Context, resolver: &Resolver) -> Result<()> {
    let profiles = listing::profiles(resolver);
    if context.json {
        return output::print_json(&profiles);
    }
    let mut tree = Tree::default();
    let row = |profile: &listing::Profile| {
        let mark = if profile.default { '*' } else { ' ' };
        [
            format!("{mark} {}", tree.draw(&profile.branch)),
            profile.agent.unwrap_or("-").into(),
            profile
                .standing
                .reason
                .map_or("ready", Reason::label)
                .into(),
            profile.description.unwrap_or_default().into(),
        ]
    };
    let rows: Vec<_> = profiles.iter().map(row).collect();
    output::print(output::table(
        ["  PROFILE", "AGENT", "STATE", "DESCRIPTION"],
        &rows,
    ))
}

fn choose(
    context: &Context,
    resolver: &Resolver,
    name: Option<String>,
    layer: Layer,
) -> Result<()> {
    let name = name.map_or_else(|| picker::choose(resolver, "Default profile"), Ok)?;
    listing::launchable(resolver, &name)?;
    let file = select(context, resolver, &name, layer)?;
    if context.json {
        output::print_json(&serde_json::json!({ "name": name, "file": file.to_string_lossy() }))?;
    }
    Ok(())
}

/// Saves the default profile, and returns the file that holds it.
fn select(context: &Context, resolver: &Resolver, name: &str, layer: Layer) -> Result<PathBuf> {
    let mut editor = Editor::open(resolver)?;
    let file = editor.select(layer, name)?;
    editor.save()?;
    let shown = context.host.abbreviate(&file);
    output::note(format!("the default profile is `{name}`, saved in {shown}"));
    let selection = resolver.config().selection();
    if selection.origin.layer > layer && selection.value != name {
        output::note(format!(
            "this project selects `{}`, which wins here; `--project` changes that",
            selection.value
        ));
    }
    Ok(file)
}
