//! What a repository asks for beyond the user's own config.
//!
//! The settings that a plan is made from are compared with what they would be if the repository had
//! no config. So it does not matter how a difference came about: by a line of the project's, by
//! `without`, or by redefining an ancestor of one of the user's profiles.

mod definitions;
mod items;
mod rank;

use std::{collections::HashSet, path::Path};

use sha2::{Digest, Sha256};

use super::{Grant, Request, Resolver, choice::Choice, mounts};
use crate::{
    config::{Entry, Family, Merged, Origin},
    error::Result,
    workspace::paths,
};

impl Grant {
    fn new(summary: String, origin: &Origin) -> Self {
        Self::standing_for(summary, "", origin)
    }

    /// A grant that must be approved again when `contents` change.
    fn standing_for(summary: String, contents: &str, origin: &Origin) -> Self {
        Self {
            key: hex::encode(Sha256::digest(format!("{summary}\0{contents}"))),
            summary,
            origin: origin.clone(),
        }
    }
}

/// One launch, with the project's config and without it.
struct Comparison<'a> {
    resolver: &'a Resolver,
    with: &'a Choice<'a>,
    without: Choice<'a>,
}

impl Resolver {
    pub(super) fn grants(&self, choice: &Choice, request: &Request) -> Result<Vec<Grant>> {
        let mut grants = Vec::new();
        if self.config().project_file.is_some() {
            let comparison = Comparison {
                resolver: self,
                with: choice,
                without: self.baseline(choice),
            };
            grants.extend(comparison.selection());
            grants.extend(comparison.command());
            grants.extend(comparison.settings());
            grants.extend(comparison.revealed_secrets());
            grants.extend(comparison.uncovered_paths());
            grants.extend(comparison.access());
        }
        grants.extend(self.redirected_mounts(&choice.settings));
        grants.extend(
            self.dockerfile(&choice.settings)?
                .as_ref()
                .map(definitions::build),
        );
        if let Some(name) = &request.mission {
            grants.extend(definitions::mission(self.config().mission(name)?));
        }
        let mut seen = HashSet::new();
        grants.retain(|grant| seen.insert(grant.key.clone()));
        Ok(grants)
    }

    /// The grants of every profile, role and mission that could be launched here, some repeated.
    pub fn all_grants(&self) -> Result<Vec<Grant>> {
        let config = self.config();
        let named = |family| {
            config
                .names(family)
                .into_iter()
                .map(|name| Some(name.into()))
        };
        let profiles = named(Family::Profile).map(|profile| (profile, None));
        let roles = named(Family::Role).map(|role| (None, role));
        let mut grants = Vec::new();
        for (profile, role) in [(None, None)].into_iter().chain(profiles).chain(roles) {
            let request = Request {
                profile,
                role,
                ..Request::default()
            };
            if let Ok(choice) = self.choose(&request) {
                grants.extend(self.grants(&choice, &request)?);
            }
        }
        grants.extend(
            config
                .missions()
                .into_values()
                .filter_map(definitions::mission),
        );
        Ok(grants)
    }

    /// The user's own profile of the same name, or else their default, or else no profile at all.
    fn baseline(&self, choice: &Choice) -> Choice<'_> {
        let own = self.own_config();
        let asked = choice
            .role
            .as_ref()
            .filter(|role| role.origin.file.is_none());
        let asked = asked.map(|role| role.value.name.as_str());
        let role = asked.filter(|name| own.definition(Family::Role, name).is_some());
        let profile = |name| {
            let choice = Choice::new(own, &self.masks, name).ok()?;
            let unchanged = choice.clone();
            Some(choice.with_role(role).unwrap_or(unchanged))
        };
        profile(Some(&choice.profile.value))
            .or_else(|| profile(None))
            .unwrap_or_else(|| Choice::around(own, &self.masks, own.selection(), Merged::default()))
    }

    /// A path that an agent can write is the agent's to lead anywhere, whoever's config names it.
    fn redirected_mounts(&self, settings: &Merged) -> Vec<Grant> {
        let writable = mounts::rules(settings).filter(|(_, rule)| rule.writable);
        let mut untrusted: Vec<_> = writable.map(|(_, it)| paths::resolve(&it.source)).collect();
        untrusted.push(self.workspace().root.clone());
        let redirected = mounts::rules(settings).filter(|(_, rule)| {
            let (_, links) = paths::trace(&rule.source);
            (links.iter()).any(|link| untrusted.iter().any(|area| link.starts_with(area)))
        });
        let grant =
            |(entry, rule): (&Entry, _)| Grant::new(items::mount(self, rule), &entry.origin);
        redirected.map(grant).collect()
    }

    fn unmasking(&self, path: &Path) -> String {
        format!("see {}, which is masked", self.show(path))
    }

    /// A host path as the approval screen shows it.
    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.workspace().root) {
            Ok(inside) => format!("./{}", inside.display()),
            Err(_) => self.host().abbreviate(path),
        }
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
