use std::slice;

use clap::ValueEnum;

use crate::{
    authoring::{
        self,
        edit::Editor,
        listing,
        profile::{self, Account, Draft},
        providers::{Provider, Recipe},
    },
    cli::{
        Context,
        interview::{self, ANY_TEXT, Form, Options},
        output,
        prompt::Item,
    },
    config::{Config, Family, Layer, parse_port},
    error::{Kind, Result},
    plan::{Resolver, shell_words},
};

/// Ollama's.
const USUAL_PORT: &str = "11434";

const WORD: Form = Form::Text(&|answer| profile::word(answer).map(drop));

/// Write a new profile, asking for what the flags leave out
#[derive(clap::Args)]
pub struct Args {
    /// The profile's name
    name: Option<String>,
    /// Inherit from this profile
    #[arg(long, value_name = "PROFILE")]
    extends: Option<String>,
    /// The agent to run
    #[arg(long)]
    agent: Option<String>,
    /// Where the model is [default: the agent's usual provider]
    #[arg(long)]
    provider: Option<Provider>,
    /// The model's name
    #[arg(long)]
    model: Option<String>,
    /// What the profile is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Add an argument for the agent
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    arguments: Vec<String>,
    /// Set a variable; with no value, pass on the host's
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Mount a path, read-only
    #[arg(long, value_name = "PATH")]
    mount: Vec<String>,
    /// Make it the default profile
    #[arg(long = "use")]
    select: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    details: Details,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Provider options")]
struct Details {
    /// For bedrock and vertex: the region
    #[arg(long)]
    region: Option<String>,
    /// For bedrock: the AWS profile that pays
    #[arg(long, value_name = "NAME")]
    aws_profile: Option<String>,
    /// For vertex: the Google Cloud project that pays
    #[arg(long, value_name = "ID")]
    gcp_project: Option<String>,
    /// For endpoint: the base URL
    #[arg(long)]
    url: Option<String>,
    /// For endpoint: the host's variable that holds the key
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
    /// For local: the server's port [default: 11434]
    #[arg(long)]
    port: Option<String>,
}

pub fn run(context: &Context, resolver: &Resolver, args: Args) -> Result<()> {
    let layer = args.options.target.layer();
    let (draft, select) = interview(context, &authoring::visible(resolver.config(), layer), args)?;
    let (name, text) = (&draft.name, draft.text()?);
    let mut editor = Editor::open(resolver)?;
    let file = editor.define(layer, Family::Profile, name, &text)?;
    editor.save()?;
    interview::report(context, name, &text, &file)?;

    let saved = authoring::load(&context.host, &context.store)?;
    match listing::launchable(&saved, name) {
        Ok(()) if select => drop(super::select(context, &saved, name, layer)?),
        Ok(()) => output::note(format!(
            "launch it with `ramekin -p {}`",
            shell_words(slice::from_ref(name))
        )),
        Err(error) => {
            let unselected = if select {
                ", so it is not the default"
            } else {
                ""
            };
            output::note(format!(
                "it cannot be launched yet{unselected}: {}",
                error.message
            ));
            if let Some((_, Account::Vertex { .. })) = draft.provider {
                output::note("`gcloud auth application-default login` makes the credentials");
            }
        }
    }
    Ok(())
}

/// The draft, and whether the user said to make it the default.
fn interview(context: &Context, config: &Config, mut args: Args) -> Result<(Draft, bool)> {
    let options = &args.options;
    let is_free = |name: &str| {
        authoring::edit::check_name(config, options.target.layer(), Family::Profile, name)
    };
    let name = Options::required(args.name, "NAME", "Name", Form::Text(&is_free))?;
    let extends = options.optional(
        args.extends,
        "Inherit from",
        "start afresh",
        parents(config),
    )?;
    let parent = extends
        .as_ref()
        .map(|parent| config.inherit(Family::Profile, parent));
    let inherited = parent
        .transpose()?
        .and_then(|lineage| lineage.merged.agent());
    let agent = match (args.agent, inherited) {
        (None, Some(_)) => None,
        (given, _) => Some(Options::required(
            given,
            "`--agent`",
            "Agent",
            agents(config),
        )?),
    };
    let runs = agent.as_deref().or(inherited).unwrap_or_default();
    config.agent(runs)?;

    let offered = Form::values(|provider: &Provider| provider.recipe(runs).is_some());
    let provider = options.value(args.provider, "Provider", "its usual login or key", offered)?;
    let provider = provider.map(|provider| {
        let recipe = recipe(provider, runs)?;
        Ok((recipe, args.details.account(options, provider, recipe)?))
    });
    let provider = provider
        .transpose()
        .and_then(|provider| args.details.all_used().map(|()| provider))?;
    let needs_model =
        |(recipe, account): &(&Recipe, Account)| recipe.needs_model || account.is_local();
    let model = if provider.as_ref().is_some_and(needs_model) {
        Some(Options::required(args.model, "`--model`", "Model", WORD)?)
    } else {
        options.optional(args.model, "Model", "the agent's default", WORD)?
    };
    let draft = Draft {
        role: options.optional(
            context.role.clone(),
            "Role",
            "none",
            crate::cli::role::choices(config),
        )?,
        description: options.optional(args.description, "Description", "none", ANY_TEXT)?,
        args: args.arguments,
        env: args.env,
        mounts: args
            .mount
            .iter()
            .map(|path| authoring::spell_source(&context.host, path))
            .collect(),
        name,
        extends,
        agent,
        provider,
        model,
    };
    let yes = Form::List(vec![Item::new("yes", "`ramekin` will launch it")]);
    let given = args.select.then(|| "yes".into());
    let select = options.optional(given, "Make it the default", "no", yes)?;
    Ok((draft, select.is_some()))
}

impl Details {
    /// Takes the flags that `provider` uses, and asks for those that are missing.
    fn account(
        &mut self,
        options: &Options,
        provider: Provider,
        recipe: &Recipe,
    ) -> Result<Account> {
        let Recipe { protocol, path, .. } = recipe;
        Ok(match provider {
            Provider::Bedrock => Account::Bedrock {
                aws_profile: options.optional(
                    self.aws_profile.take(),
                    "AWS profile",
                    "your shell's",
                    ANY_TEXT,
                )?,
                region: options.optional(
                    self.region.take(),
                    "AWS region",
                    "that profile's",
                    WORD,
                )?,
            },
            Provider::Vertex => Account::Vertex {
                project: Options::required(
                    self.gcp_project.take(),
                    "`--gcp-project`",
                    "Google Cloud project",
                    WORD,
                )?,
                region: options
                    .optional(self.region.take(), "Region", "global", WORD)?
                    .unwrap_or_else(|| "global".into()),
            },
            Provider::Endpoint => {
                let question =
                    format!("URL of a server for {protocol}, as in https://llm.example.com{path}");
                let is_url = Form::Text(&|answer| profile::endpoint(answer).map(drop));
                let url = Options::required(self.url.take(), "`--url`", &question, is_url)?;
                let is_name = Form::Text(&|answer| profile::key_variable(answer).map(drop));
                let given = self.key_variable.take();
                let key = if given.is_some() || profile::takes_key(&url) {
                    options.optional(given, "Variable that holds its key", "no key", is_name)?
                } else {
                    None
                };
                Account::Endpoint { url, key }
            }
            Provider::Local => {
                let question = format!("Port of a server for {protocol}");
                let is_port = Form::Text(&|answer| parse_port(answer).map(drop));
                let port = options.optional(self.port.take(), &question, USUAL_PORT, is_port)?;
                let port = port.as_deref().unwrap_or(USUAL_PORT);
                Account::Endpoint {
                    url: format!("http://127.0.0.1:{port}{path}"),
                    key: None,
                }
            }
        })
    }

    fn all_used(&self) -> Result<()> {
        let flags = [
            (&self.region, "--region", "bedrock` or `vertex"),
            (&self.aws_profile, "--aws-profile", "bedrock"),
            (&self.gcp_project, "--gcp-project", "vertex"),
            (&self.url, "--url", "endpoint"),
            (&self.key_variable, "--key-variable", "endpoint"),
            (&self.port, "--port", "local"),
        ];
        match flags.into_iter().find(|(value, ..)| value.is_some()) {
            None => Ok(()),
            Some((_, flag, provider)) => Err(Kind::Usage
                .error(format!("`{flag}` would have no effect"))
                .hint(format!("it goes with `--provider {provider}`"))),
        }
    }
}

fn recipe(provider: Provider, agent: &str) -> Result<&'static Recipe> {
    provider.recipe(agent).ok_or_else(|| {
        let name = provider.to_possible_value().unwrap_or_default();
        Kind::Usage
            .error(format!("ramekin does not know how `{agent}` would use the provider `{}`", name.get_name()))
            .hint("choose another agent, or leave out `--provider` and set it up with `--env` and `--arg`")
    })
}

/// The profiles that a file defines. Extending a built-in one says no more than naming its agent.
fn parents(config: &Config) -> Form<'static> {
    let item = |name: &str| {
        let lineage = config.inherit(Family::Profile, name).ok()?;
        let about = lineage.merged.description().or(lineage.merged.agent());
        (lineage.chain[0].origin.layer != Layer::BuiltIn)
            .then(|| Item::new(name, about.unwrap_or("base")))
    };
    Form::List(
        config
            .names(Family::Profile)
            .into_iter()
            .filter_map(item)
            .collect(),
    )
}

fn agents(config: &Config) -> Form<'static> {
    let item = |name: &str| {
        Some(Item::new(
            name,
            config
                .agent(name)
                .ok()?
                .description
                .clone()
                .unwrap_or_default(),
        ))
    };
    Form::List(config.agent_names().filter_map(item).collect())
}
