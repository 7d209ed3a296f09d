//! Choosing a profile from a list.

use super::{
    Context, output,
    prompt::{self, Item},
};
use crate::{
    authoring::listing,
    error::{Kind, Result},
    plan::{Action, Draft, Request, Resolver},
};

/// The draft for a launch. If the saved default cannot be launched, a user who is there picks another.
pub fn resolve(context: &Context, resolver: &Resolver, request: &Request) -> Result<Draft> {
    let is_attended =
        || !matches!(request.action, Action::Headless(_)) && !context.json && output::can_ask();
    let error = match resolver.resolve(request) {
        Err(error) if request.profile.is_none() && is_attended() => error,
        result => return result,
    };
    let saved = resolver.config().selection().value;
    let is_broken = listing::launchable(resolver, &saved).is_err();
    let profiles = listing::profiles(resolver);
    if !is_broken
        || !profiles
            .iter()
            .any(|profile| profile.standing.can_be_chosen())
    {
        return Err(error);
    }
    output::note(format!("the default profile is unavailable: {error}"));
    let profile = choose(resolver, "Profile for this session")?;
    output::note(format!(
        "`ramekin profile use {profile}` would make that the default"
    ));
    resolver.resolve(&Request {
        profile: Some(profile),
        ..request.clone()
    })
}

/// Asks for a profile that can be launched. The others are listed with their reasons.
pub fn choose(resolver: &Resolver, question: &str) -> Result<String> {
    if !output::can_ask() {
        return Err(Kind::Usage
            .error("a profile's name is needed, and there is no terminal to ask on")
            .hint("give one from `ramekin profile list`"));
    }
    let mut profiles = listing::profiles(resolver);
    // The saved choice goes first, to be in view even if it cannot be chosen.
    profiles.sort_by_key(|profile| (!profile.default, !profile.standing.can_be_chosen()));
    let item = |profile: &listing::Profile| {
        let available = profile.standing.can_be_chosen();
        let state = profile.standing.reason.map(|reason| match reason.label() {
            label if available => label.to_owned(),
            label => format!("unavailable: {label}"),
        });
        let about = profile.description.or(profile.agent);
        let details = [
            profile.default.then_some("default"),
            state.as_deref(),
            about,
        ];
        let details: Vec<_> = details.into_iter().flatten().collect();
        Item {
            available,
            ..Item::new(profile.branch.name, details.join(", "))
        }
    };
    let mut items: Vec<_> = profiles.iter().map(item).collect();
    let index = prompt::select(question, &items, 0)?;
    Ok(items.swap_remove(index).name)
}
