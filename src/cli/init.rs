use super::{Context, config::origin::Origins, output};
use crate::{
    authoring::init,
    error::Result,
    text::{printable, printable_lines},
    workspace::Workspace,
};

/// Scaffold .ramekin/ with the packages and caches that the repository needs
#[derive(clap::Args)]
pub struct Args {
    /// Add a map of the repository and a list of its surfaces, which orient the agent
    #[arg(long)]
    maps: bool,
}

pub fn run(context: &Context, Args { maps }: Args) -> Result<u8> {
    let root = Workspace::find(&context.host, None)?.root;
    let scaffold = init::run(&root, maps)?;
    if context.json {
        output::print_json(&scaffold)?;
        return Ok(0);
    }
    let origins = Origins::new(&context.host, &root);
    for path in &scaffold.created {
        output::print(format!("Created {}\n", printable(&origins.path(path))))?;
    }
    for kept in &scaffold.kept {
        let name = printable(&origins.path(&kept.path));
        output::print(match &kept.suggestion {
            None => format!("Kept {name}\n"),
            Some(text) => format!(
                "Kept {name}; a new one would say:\n\n{}\n",
                printable_lines(text)
            ),
        })?;
    }
    if let Some(first) = scaffold.uncached.first() {
        output::note(format!(
            "{} build directories from {} on have no cache, and are shared with the host",
            scaffold.uncached.len(),
            first.display()
        ));
    }
    if !scaffold
        .created
        .iter()
        .any(|path| path.ends_with(init::CONFIG))
    {
        return Ok(0);
    }
    for stack in &scaffold.stacks {
        output::note(format!(
            "{} builds in a session with `{}`",
            stack.name, stack.build
        ));
    }
    output::note(match scaffold.stacks[..] {
        [] => "found no Rust, Node, Python, Go or Ruby project, so the config has only examples",
        _ => {
            "a launch asks before it installs packages, and before it first reaches a new registry"
        }
    });
    Ok(0)
}
