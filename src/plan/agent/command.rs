//! The agent's command line.

use std::path::Path;

use super::{PROMPT_FILE, model_choice};
use crate::{
    config::Agent,
    plan::{HOME, ImageFacts, MountKind, facts::Facts, mounts::Mounts},
};

/// A command line that still lacks the prompt, and what the image says.
#[derive(Clone, Debug)]
pub enum Command {
    Agent(AgentCommand),
    /// Something runs in the agent's place.
    Other(Vec<String>),
}

impl Default for Command {
    fn default() -> Self {
        Self::Other(Vec::new())
    }
}

impl Command {
    pub fn words(&self, agent: &Agent, image: &ImageFacts, prompt: &str) -> Vec<String> {
        match self {
            Self::Agent(command) => {
                [agent.command.clone(), command.words(agent, image, prompt)].concat()
            }
            Self::Other(words) => words.clone(),
        }
    }
}

/// What follows the agent's own command.
#[derive(Clone, Debug)]
pub struct AgentCommand {
    /// The arguments that select headless mode. They may be a subcommand, so they go first.
    pub mode: Vec<String>,
    /// The user's own prompt file, which the prompt flag would switch off.
    pub own_prompt: Option<String>,
    pub flags: Vec<String>,
    /// The user's model for a provider that `args` name without one.
    pub model: Option<String>,
    /// The profile's, then this run's.
    pub args: Vec<String>,
    /// Where in `args` one of the agent's subcommands starts.
    pub subcommand: Option<usize>,
}

impl AgentCommand {
    fn words(&self, agent: &Agent, image: &ImageFacts, prompt: &str) -> Vec<String> {
        if let Some(start) = self.subcommand {
            return self.args[start..].into();
        }
        let mut words = self.mode.clone();
        let mut args = self.args.clone();
        if let Some(flag) = &agent.prompt_flag {
            let displaced = value_of(&args, &flag.flag).is_some();
            if let (true, Some(inline)) = (displaced, &flag.inline) {
                let own = value_of(&args, inline).map(|own| format!("{own}\n\n"));
                let text = own.unwrap_or_default() + prompt;
                args.splice(flags_end(&args)..flags_end(&args), [inline.clone(), text]);
            } else {
                for file in self.own_prompt.as_deref().into_iter().chain([PROMPT_FILE]) {
                    words.extend([flag.flag.clone(), file.into()]);
                }
            }
        }
        words.extend_from_slice(&self.flags);
        let model = (self.model.clone()).or_else(|| model_choice::agents(agent, &self.args, image));
        if let (Some(choice), Some(model)) = (&agent.default_model, model) {
            words.extend([choice.model_flag.clone(), model]);
        }
        words.extend(args);
        keep_last(&words, &agent.once)
    }
}

/// A subcommand is the first of the profile's arguments, or of this run's, which start at `run`.
pub(super) fn subcommand(agent: &Agent, args: &[String], run: usize) -> Option<usize> {
    let is_subcommand = |&index: &usize| {
        let arg = args.get(index);
        arg.is_some_and(|arg| agent.subcommands.contains(arg))
    };
    [0, run].into_iter().find(is_subcommand)
}

/// The first of the files that the prompt flag suppresses which the container will have.
pub(super) fn own_prompt(agent: &Agent, mounts: &Mounts, facts: &Facts) -> Option<String> {
    let files = &agent.prompt_flag.as_ref()?.suppresses;
    let is_there = |path: &Path| match mounts.table.exactly_at(path) {
        Some(mount) => mount.kind != MountKind::Mask,
        None => {
            facts.agent.own_prompts.iter().any(|it| it == path)
                && facts.paths.masks_over(path).next().is_none()
        }
    };
    files.iter().find_map(|file| {
        let path = match file.strip_prefix("~/") {
            Some(rest) => Path::new(HOME).join(rest),
            None => facts.workspace.start.join(file),
        };
        path.to_str().filter(|_| is_there(&path)).map(Into::into)
    })
}

/// Where `--` ends the flags.
fn flags_end(args: &[String]) -> usize {
    args.iter()
        .position(|arg| arg == "--")
        .unwrap_or(args.len())
}

/// The last value given to `flag`.
pub(super) fn value_of<'a>(args: &'a [String], flag: &str) -> Option<&'a str> {
    (0..flags_end(args))
        .rev()
        .find_map(|index| match args[index].strip_prefix(flag)? {
            "" => Some(args.get(index + 1).map_or("", String::as_str)),
            rest => rest.strip_prefix('='),
        })
}

/// `words` without any flag that a later one of its set overrides.
fn keep_last(words: &[String], sets: &[Vec<String>]) -> Vec<String> {
    let (mut rest, literal) = words.split_at(flags_end(words));
    let mut groups = Vec::new();
    while let [word, ..] = rest {
        let mut spellings = sets.iter().flatten();
        let found = spellings.find_map(|spelling| Some((spelling, width(word, spelling)?)));
        let (group, after) = rest.split_at(found.map_or(1, |(_, width)| width.min(rest.len())));
        groups.push((found.map(|(spelling, _)| spelling), group));
        rest = after;
    }
    let mut seen = vec![false; sets.len()];
    let mut kept = vec![literal];
    for (spelling, group) in groups.into_iter().rev() {
        let mut overridden = false;
        for (set, seen) in sets.iter().zip(&mut seen) {
            if spelling.is_some_and(|spelling| set.contains(spelling)) {
                overridden |= std::mem::replace(seen, true);
            }
        }
        if !overridden {
            kept.push(group);
        }
    }
    kept.reverse();
    kept.concat()
}

/// How many words the flag takes up, if `word` is this spelling of it.
fn width(word: &str, spelling: &str) -> Option<usize> {
    let name = spelling.trim_end_matches('=');
    let takes_value = name.len() < spelling.len();
    match word.strip_prefix(name)? {
        "" => Some(1 + usize::from(takes_value)),
        rest if rest.starts_with('=') => Some(1),
        // `-mNAME`, though not a prompt that happens to start that way.
        rest => (takes_value && name.len() == 2 && !rest.contains(' ')).then_some(1),
    }
}
