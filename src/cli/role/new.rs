use std::slice;

use crate::{
    authoring::{
        self,
        edit::{self, Editor},
        role::{Access, Draft},
    },
    cli::{
        Context,
        interview::{self, ANY_TEXT, Form, Options},
        output,
    },
    config::{Config, Family},
    error::{Kind, Result},
    plan::{Resolver, shell_words},
};

/// Write a new role, asking for what the flags leave out
#[derive(clap::Args)]
pub struct Args {
    /// The role's name
    name: Option<String>,
    /// Inherit from this role
    #[arg(long, value_name = "ROLE")]
    extends: Option<String>,
    /// What the role is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// What the agent is told; needed unless the role extends another
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Directives that it follows
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    directives: Vec<String>,
    /// What it may do to the workspace
    #[arg(long)]
    workspace: Option<Access>,
    /// Make the workspace read-only but for these paths
    #[arg(long, value_name = "PATHS", value_delimiter = ',')]
    writable: Vec<String>,
    /// Verbs that start its tasks, for `role match`
    #[arg(long, value_name = "WORDS", value_delimiter = ',')]
    verbs: Vec<String>,
    /// Words that mark its tasks, for `role match`
    #[arg(long, value_name = "WORDS", value_delimiter = ',')]
    keywords: Vec<String>,
    /// Files that mark its workspaces, for `role match`
    #[arg(long, value_name = "GLOBS", value_delimiter = ',')]
    files: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(context: &Context, resolver: &Resolver, args: Args) -> Result<()> {
    let layer = args.options.target.layer();
    let draft = interview(&authoring::visible(resolver.config(), layer), args)?;
    let (name, text) = (&draft.name, draft.text());
    let mut editor = Editor::open(resolver)?;
    let file = editor.define(layer, Family::Role, name, &text)?;
    editor.save()?;
    interview::report(context, name, &text, &file)?;
    output::note(format!(
        "use it with `ramekin -r {}`",
        shell_words(slice::from_ref(name))
    ));
    Ok(())
}

fn interview(config: &Config, args: Args) -> Result<Draft> {
    if args.workspace == Some(Access::Writable) && !args.writable.is_empty() {
        return Err(Kind::Usage
            .error("`--writable` lists the exceptions to a read-only workspace")
            .hint("leave out `--workspace writable`"));
    }
    let options = &args.options;
    let is_free = |name: &str| edit::check_name(config, options.target.layer(), Family::Role, name);
    let name = Options::required(args.name, "NAME", "Name", Form::Text(&is_free))?;
    let extends = options.optional(
        args.extends,
        "Inherit from",
        "start afresh",
        super::choices(config),
    )?;
    let description = options.optional(args.description, "Description", "none", ANY_TEXT)?;
    let question = "What the agent is told";
    let prompt = match extends {
        Some(_) => options.optional(args.prompt, question, "nothing more", ANY_TEXT)?,
        None => Some(Options::required(
            args.prompt,
            "`--prompt` or `--extends`",
            question,
            ANY_TEXT,
        )?),
    };
    let are_known = |answer: &str| {
        let mut names = interview::values(answer);
        names
            .find_map(|name| authoring::check::unknown_directive(config, name))
            .map_or(Ok(()), Err)
    };
    let directives = options.several(args.directives, "Directives", Form::Text(&are_known))?;
    let given = args
        .workspace
        .or((!args.writable.is_empty()).then_some(Access::ReadOnly));
    let usual = if extends.is_some() {
        "as inherited"
    } else {
        "writable"
    };
    let access = options.value(given, "Workspace", usual, Form::values(|_: &Access| true))?;
    let writable = match access {
        Some(Access::ReadOnly) => {
            options.several(args.writable, "Paths that stay writable", ANY_TEXT)?
        }
        _ => Vec::new(),
    };
    Ok(Draft {
        keywords: options.several(args.keywords, "Keywords for `role match`", ANY_TEXT)?,
        verbs: options.several(args.verbs, "Verbs that start its tasks", ANY_TEXT)?,
        files: options.several(args.files, "Files that mark its workspaces", ANY_TEXT)?,
        name,
        extends,
        description,
        prompt,
        directives,
        access,
        writable,
    })
}
