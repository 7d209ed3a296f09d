//! The agent's command line.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{PROMPT_FILE, model_choice, settings::Settings};
use crate::{
    config::Agent,
    plan::{HOME, ImageFacts, MountKind, Plan},
};

/// What follows the agent's own command.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Command {
    /// The arguments that select headless mode. They may be a subcommand, so they go first.
    mode: Vec<String>,
    /// The user's own prompt file, which the prompt flag would switch off.
    own_prompt: Option<String>,
    flags: Vec<String>,
    model: Option<String>,
    /// The profile's, then this run's.
    args: Vec<String>,
    /// Where in `args` one of the agent's subcommands starts.
    subcommand: Option<usize>,
}

impl Command {
    pub fn new(
        plan: &Plan,
        mode: Vec<String>,
        flags: Vec<String>,
        (profile, run): (&[String], &[String]),
        settings: &Settings,
    ) -> Self {
        let args = [profile, run].concat();
        let is_subcommand = |&index: &usize| {
            let arg = args.get(index);
            arg.is_some_and(|arg| plan.agent.subcommands.contains(arg))
        };
        Self {
            subcommand: [0, profile.len()].into_iter().find(is_subcommand),
            own_prompt: own_prompt(plan),
            model: model_choice::users(&plan.agent, &args, settings),
            mode,
            flags,
            args,
        }
    }

    pub fn learn(&mut self, agent: &Agent, facts: &ImageFacts) {
        if self.model.is_none() {
            self.model = model_choice::agents(agent, &self.args, facts);
        }
    }

    /// The whole command. `prompt` is known only once the image is.
    pub fn words(&self, agent: &Agent, prompt: Option<&str>) -> Vec<String> {
        if let Some(start) = self.subcommand {
            return [&agent.command, &self.args[start..]].concat();
        }
        let mut words = self.mode.clone();
        let mut args = self.args.clone();
        if let Some(flag) = &agent.prompt_flag {
            let displaced = value_of(&args, &flag.flag).is_some();
            if let (true, Some(inline), Some(prompt)) = (displaced, &flag.inline, prompt) {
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
        if let (Some(choice), Some(model)) = (&agent.default_model, &self.model) {
            words.extend([choice.model_flag.clone(), model.clone()]);
        }
        words.extend(args);
        [agent.command.clone(), keep_last(&words, &agent.once)].concat()
    }
}

/// The first of the files that the prompt flag suppresses which the container will have.
fn own_prompt(plan: &Plan) -> Option<String> {
    let files = &plan.agent.prompt_flag.as_ref()?.suppresses;
    files.iter().find_map(|file| {
        let mounted = |path: &Path| {
            let mut mounts = plan.mounts.iter().map(|mount| &mount.value);
            mounts
                .find(|mount| mount.target == path)
                .map(|mount| mount.kind != MountKind::Mask)
        };
        let path = match file.strip_prefix("~/") {
            Some(rest) => {
                Some(Path::new(HOME).join(rest)).filter(|path| mounted(path) == Some(true))
            }
            None => Some(plan.workspace.start.join(file))
                .filter(|path| mounted(path).unwrap_or_else(|| path.is_file())),
        };
        Some(path?.to_str()?.into())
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
    let mut settled = vec![false; sets.len()];
    let mut kept = vec![literal];
    for (spelling, group) in groups.into_iter().rev() {
        let mut overridden = false;
        for (set, settled) in sets.iter().zip(&mut settled) {
            if spelling.is_some_and(|spelling| set.contains(spelling)) {
                overridden |= std::mem::replace(settled, true);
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
