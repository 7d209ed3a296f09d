//! From the answers about a new profile to its text.

use super::{
    providers::Recipe,
    snippet::{Snippet, identifier},
};
use crate::{
    config::{Endpoint, HOME, HostPattern, syntax::quote},
    error::{Kind, Result},
};

/// Where `gcloud auth application-default login` saves, relative to the home directory.
const GOOGLE_CREDENTIALS: &str = ".config/gcloud/application_default_credentials.json";

/// Agents refuse to start without a key, even where the server wants none.
const NO_KEY: &str = "none";

#[derive(Default)]
pub struct Draft {
    pub name: String,
    pub extends: Option<String>,
    pub agent: Option<String>,
    pub description: Option<String>,
    pub role: Option<String>,
    pub provider: Option<(&'static Recipe, Account)>,
    pub model: Option<String>,
    pub args: Vec<String>,
    /// `NAME=value`, or `NAME` for the host's value.
    pub env: Vec<String>,
    pub mounts: Vec<String>,
}

/// Where the model is, and how it is paid for.
pub enum Account {
    Bedrock {
        region: Option<String>,
        aws_profile: Option<String>,
    },
    Vertex {
        project: String,
        region: String,
    },
    Endpoint {
        url: String,
        /// The host's variable that holds the key.
        key: Option<String>,
    },
}

impl Account {
    /// Whether the server is on this machine, where it has none of the agent's usual models.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Endpoint { url, .. } if endpoint(url).is_ok_and(|at| at.is_loopback()))
    }
}

/// What a profile says besides who it is.
#[derive(Default)]
struct Settings {
    args: Vec<String>,
    env: Vec<(String, Option<String>)>,
    mounts: Vec<String>,
    secrets: Snippet,
    network: Snippet,
}

impl Draft {
    pub fn text(&self) -> Result<String> {
        let mut settings = Settings::default();
        let mut model = self.model.clone();
        if let Some((recipe, account)) = &self.provider {
            settings.follow(recipe, account, model.as_deref().unwrap_or_default())?;
            model = model.map(|model| {
                let bare = model.strip_prefix(recipe.model_prefix).unwrap_or(&model);
                format!("{}{bare}", recipe.model_prefix)
            });
        }
        settings.args.extend(
            model
                .into_iter()
                .flat_map(|model| ["--model".into(), model]),
        );
        settings.args.extend_from_slice(&self.args);
        for variable in &self.env {
            match variable.split_once('=') {
                Some((name, value)) => settings.set(name, Some(value)),
                None => settings.set(variable, None),
            }
        }
        settings.mounts.extend_from_slice(&self.mounts);

        let mut body = Snippet::default();
        body.node("extends", &self.extends);
        body.node("description", &self.description);
        body.node("agent", &self.agent);
        body.node("role", &self.role);
        body.node("args", &settings.args);
        let env = settings.env.iter();
        body.table("env", env.map(|(name, value)| (&**name, value.as_deref())));
        body.table("mounts", settings.mounts.iter().map(|path| (&**path, None)));
        body.block("secrets", settings.secrets);
        body.block("network", settings.network);
        Ok(body.defining("profile", &self.name))
    }
}

impl Settings {
    fn set(&mut self, name: &str, value: Option<&str>) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.into(), value.map(Into::into)));
    }

    fn follow(&mut self, recipe: &Recipe, account: &Account, model: &str) -> Result<()> {
        let fill = |template: &str| {
            let text = template.replace("{model}", model);
            match account {
                Account::Bedrock { .. } => text,
                Account::Vertex { project, region } => text
                    .replace("{project}", project)
                    .replace("{region}", region),
                Account::Endpoint { url, .. } => text.replace("{url}", url.trim_end_matches('/')),
            }
        };
        self.args.extend(recipe.args.iter().copied().map(fill));
        for (name, template) in recipe.env {
            self.set(name, Some(&fill(template)));
        }
        match account {
            Account::Bedrock {
                region,
                aws_profile,
            } => {
                for (name, value) in [("AWS_PROFILE", aws_profile), ("AWS_REGION", region)] {
                    if value.is_some() {
                        self.set(name, value.as_deref());
                    }
                }
                self.secrets.line("aws");
            }
            Account::Vertex { region, .. } => self.reach_vertex(region),
            Account::Endpoint { url, key } => self.reach(url, recipe.key, key.as_deref())?,
        }
        Ok(())
    }

    fn reach_vertex(&mut self, region: &str) {
        let credentials = format!("{HOME}/{GOOGLE_CREDENTIALS}");
        self.set("GOOGLE_APPLICATION_CREDENTIALS", Some(&credentials));
        // Google's libraries would otherwise ask whether they run on one of its machines.
        self.set("METADATA_SERVER_DETECTION", Some("none"));
        self.mounts.push(format!("~/{GOOGLE_CREDENTIALS}"));
        let host = match region {
            "global" => "aiplatform.googleapis.com".into(),
            "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
            _ => format!("{region}-aiplatform.googleapis.com"),
        };
        self.network.node("allow", [&host, "oauth2.googleapis.com"]);
    }

    /// `wanted` is the variable that the agent reads its key from, and `key` the host's.
    fn reach(&mut self, url: &str, wanted: &str, key: Option<&str>) -> Result<()> {
        let endpoint = endpoint(url)?;
        let host = HostPattern::from(&endpoint).to_string();
        let Some(key) = key else {
            self.set(wanted, Some(NO_KEY));
            if endpoint.is_loopback() {
                self.network.line(format!("host-ports {}", endpoint.port));
            } else {
                self.network.node("allow", [host]);
            }
            return Ok(());
        };
        if !takes_key(url) {
            return Err(Kind::Usage
                .error(format!(
                    "ramekin sends keys only to remote hosts over TLS, and not to {url}"
                ))
                .hint(format!(
                    "use an https URL, or hand the agent the real key with `--env {wanted}`"
                )));
        }
        let mut secret = format!("{} {}", identifier(wanted), quote(&host));
        if key != wanted {
            secret = format!("{secret} command={}", quote(&format!("printenv {key}")));
        }
        self.secrets.line(secret);
        Ok(())
    }
}

pub fn endpoint(url: &str) -> Result<Endpoint> {
    let has_scheme = url.starts_with("https://") || url.starts_with("http://");
    let endpoint = Endpoint::of_url(word(url)?).filter(|_| has_scheme);
    endpoint.ok_or_else(|| {
        Kind::Usage
            .error(format!("`{url}` is not the URL of an endpoint"))
            .hint("write it in full: https://llm.example.com/v1")
    })
}

/// Whether the gateway can add a key to requests for `url`.
pub fn takes_key(url: &str) -> bool {
    url.starts_with("https://") && endpoint(url).is_ok_and(|endpoint| !endpoint.is_loopback())
}

/// An answer that stays one value in the JSON, TOML or command that a recipe puts it in.
pub fn word(answer: &str) -> Result<&str> {
    let is_odd = |character: char| !character.is_ascii_graphic() || "\"'\\{}".contains(character);
    match answer.chars().find(|character| is_odd(*character)) {
        None => Ok(answer),
        Some(odd) => Err(Kind::Usage
            .error(format!("`{answer}` cannot have {odd:?} in it"))
            .hint("give the name alone, with no quotes or spaces")),
    }
}

/// The name of the variable that holds a key. The error leaves out what was typed: it may be the key.
pub fn key_variable(answer: &str) -> Result<&str> {
    let is_plain = |character: char| matches!(character, 'A'..='Z' | '0'..='9' | '_');
    if answer.starts_with(char::is_uppercase) && answer.chars().all(is_plain) {
        return Ok(answer);
    }
    Err(Kind::Usage
        .error("that is not the name of a variable")
        .hint("export the key in your shell and give the name, such as LLM_API_KEY, not the key"))
}
