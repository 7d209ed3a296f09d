mod new;

use serde_json::json;

use super::{Context, interview::Form, output, prompt::Item, tree::Tree};
use crate::{
    authoring::{self, listing},
    config::{Config, Family, Role},
    error::Result,
    plan::{Resolver, matching},
    text::printable_lines,
};

/// List, show, create and match roles
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Draw the inheritance tree
    List,
    /// Print the text that a role gives the agent
    Show {
        /// The role
        name: String,
    },
    New(Box<new::Args>),
    /// Rank the roles that suit a task, with reasons
    Match {
        /// The task, in plain English
        #[arg(required = true)]
        task: Vec<String>,
    },
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let resolver = authoring::load(&context.host, &context.store)?;
    match args.command.unwrap_or(Command::List) {
        Command::List => list(context, resolver.config()),
        Command::Show { name } => show(context, &resolver.config().role(&name)?),
        Command::New(args) => new::run(context, &resolver, *args),
        Command::Match { task } => rank(context, &resolver, &task.join(" ")),
    }?;
    Ok(0)
}

/// The roles that work, for a question.
pub fn choices(config: &Config) -> Form<'static> {
    let item = |name| {
        Some(Item::new(
            name,
            config.role(name).ok()?.description.unwrap_or_default(),
        ))
    };
    Form::List(
        config
            .names(Family::Role)
            .into_iter()
            .filter_map(item)
            .collect(),
    )
}

fn list(context: &Context, config: &Config) -> Result<()> {
    let (mut tree, mut rows, mut records) = (Tree::default(), Vec::new(), Vec::new());
    for branch in listing::roles(config) {
        let resolved = config.role(branch.name);
        let (role, problem) = (resolved.as_ref().ok(), resolved.as_ref().err());
        let description = role.and_then(|role| role.description.clone());
        let problem = problem.map(|error| error.message.clone());
        records.push(json!({
            "name": branch.name,
            "extends": branch.extends,
            "origin": branch.origin,
            "description": description,
            "read_only": role.map(|role| role.read_only.is_some()),
            "problem": problem,
        }));
        let access = role.map_or_else(|| "broken".into(), access);
        rows.push([
            tree.draw(&branch),
            access,
            problem.or(description).unwrap_or_default(),
        ]);
    }
    if context.json {
        return output::print_json(&records);
    }
    output::print(output::table(["ROLE", "WORKSPACE", "DESCRIPTION"], &rows))
}

fn access(role: &Role) -> String {
    let Some(exceptions) = &role.read_only else {
        return "writable".into();
    };
    let paths = exceptions.value.iter().map(|path| path.to_string_lossy());
    match paths.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "read-only".into(),
        paths => format!("read-only but for {paths}"),
    }
}

fn show(context: &Context, role: &Role) -> Result<()> {
    if context.json {
        let mut record = serde_json::to_value(role)?;
        record["text"] = role.text().into();
        return output::print_json(&record);
    }
    output::print(printable_lines(&role.text()))?;
    if role.read_only.is_some() {
        output::note(format!("the workspace is {}", access(role)));
    }
    Ok(())
}

fn rank(context: &Context, resolver: &Resolver, task: &str) -> Result<()> {
    let ranked = resolver.rank_roles(task)?;
    if context.json {
        return output::print_json(&ranked);
    }
    let row = |found: matching::Match| {
        [
            found.role,
            found.score.to_string(),
            found.reasons.join(", "),
        ]
    };
    let rows: Vec<_> = ranked.into_iter().map(row).collect();
    output::print(output::table(["ROLE", "SCORE", "WHY"], &rows))
}
