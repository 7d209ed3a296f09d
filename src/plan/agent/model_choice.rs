//! The model for a provider that the arguments name without one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::command::value_of;
use crate::{
    config::Agent,
    plan::{ImageFacts, facts::Settings},
};

const QUESTION: &str = "default-models";

/// Asked of every image of the agent, so that one image serves all of its profiles.
pub fn image_questions(agent: &Agent) -> BTreeMap<String, String> {
    let question = agent.default_model.iter().flat_map(|it| &it.question);
    question.map(|it| (QUESTION.into(), it.clone())).collect()
}

fn provider_without_model<'a>(agent: &Agent, args: &'a [String]) -> Option<&'a str> {
    let choice = agent.default_model.as_ref()?;
    value_of(args, &choice.provider_flag).filter(|_| value_of(args, &choice.model_flag).is_none())
}

/// The user's default if it is on that provider, or else the first model they list for it.
pub(super) fn users(agent: &Agent, args: &[String], settings: &Settings) -> Option<String> {
    let provider = provider_without_model(agent, args)?;
    let choice = agent.default_model.as_ref()?;
    let first = |pointer: &str| settings.strings(pointer).next().map(str::to_owned);
    let saved = choice.saved.as_ref();
    let saved = saved.filter(|(pointer, _)| first(pointer).as_deref() == Some(provider));
    saved
        .and_then(|(_, model)| first(model))
        .or_else(|| first(&choice.listed.as_ref()?.replace("{provider}", provider)))
}

/// The agent's own default for that provider.
pub(super) fn agents(agent: &Agent, args: &[String], facts: &ImageFacts) -> Option<String> {
    let provider = provider_without_model(agent, args)?;
    let models: Value = serde_json::from_str(facts.answers.get(QUESTION)?).ok()?;
    Some(models.get(provider)?.as_str()?.into())
}
