//! Profiles and roles in the order of their inheritance tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    config::{Config, Family, Origin, syntax::Value},
    error::Error,
    plan::{Ineligible, Reason, Request, Resolver},
};

/// A definition's place in the tree.
#[derive(Serialize)]
pub struct Branch<'a> {
    pub name: &'a str,
    pub extends: Option<&'a str>,
    pub origin: Option<&'a Origin>,
    #[serde(skip)]
    pub depth: usize,
    /// Whether no sibling follows it.
    #[serde(skip)]
    pub is_last: bool,
}

#[derive(Serialize)]
pub struct Profile<'a> {
    #[serde(flatten)]
    pub branch: Branch<'a>,
    pub agent: Option<&'a str>,
    pub description: Option<&'a str>,
    pub default: bool,
    #[serde(flatten)]
    pub standing: Standing,
}

/// Whether a profile can be launched.
#[derive(Serialize)]
pub struct Standing {
    pub eligible: bool,
    pub reason: Option<Reason>,
    /// What a launch would say.
    pub problem: Option<String>,
}

pub fn eligibility(resolver: &Resolver, profile: &str) -> Result<(), Ineligible> {
    resolver.eligibility(&Request {
        profile: Some(profile.into()),
        ..Request::default()
    })
}

/// Like [`eligibility`], but approval is no obstacle, since the launch asks for it.
pub fn launchable(resolver: &Resolver, profile: &str) -> Result<(), Error> {
    match eligibility(resolver, profile) {
        Err(obstacle) if obstacle.reason != Reason::Unapproved => Err(obstacle.error),
        _ => Ok(()),
    }
}

impl Standing {
    pub fn of(resolver: &Resolver, profile: &str) -> Self {
        let obstacle = eligibility(resolver, profile).err();
        Self {
            eligible: obstacle.is_none(),
            reason: obstacle.as_ref().map(|obstacle| obstacle.reason),
            problem: obstacle.map(|obstacle| obstacle.error.message),
        }
    }

    /// Whether it is [`launchable`].
    pub fn can_be_chosen(&self) -> bool {
        matches!(self.reason, None | Some(Reason::Unapproved))
    }
}

/// Every profile, and the saved default even if nothing defines it.
pub fn profiles(resolver: &Resolver) -> Vec<Profile<'_>> {
    let config = resolver.config();
    let default = config.selection().value;
    let mut names = config.names(Family::Profile);
    names.extend(config.selections().last().map(Value::text));
    let branches = arrange(config, Family::Profile, &names).into_iter();
    branches
        .map(|branch| {
            let merged = config.inherit(Family::Profile, branch.name);
            let merged = merged.map(|lineage| lineage.merged).unwrap_or_default();
            Profile {
                agent: merged.agent(),
                description: merged.description(),
                default: branch.name == default,
                standing: Standing::of(resolver, branch.name),
                branch,
            }
        })
        .collect()
}

pub fn roles(config: &Config) -> Vec<Branch<'_>> {
    arrange(config, Family::Role, &config.names(Family::Role))
}

/// `names`, each followed by its descendants.
fn arrange<'a>(config: &'a Config, family: Family, names: &BTreeSet<&'a str>) -> Vec<Branch<'a>> {
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for &name in names {
        let parent = parent(config, family, name).filter(|parent| names.contains(parent));
        children.entry(parent).or_default().push(name);
    }
    // No root leads to a cycle, so the first member of each then serves as one.
    let roots = children.get(&None).into_iter().flatten().chain(names);
    let (mut branches, mut placed) = (Vec::new(), BTreeSet::new());
    for &root in roots {
        let mut waiting = vec![(root, 0, true)];
        while let Some((name, depth, is_last)) = waiting.pop() {
            if !placed.insert(name) {
                continue;
            }
            branches.push(Branch {
                name,
                extends: parent(config, family, name),
                origin: config.definition(family, name).map(|found| &found.origin),
                depth,
                is_last,
            });
            let heirs = children.get(&Some(name)).into_iter().flatten().rev();
            let heirs = heirs.filter(|heir| !placed.contains(*heir)).enumerate();
            waiting.extend(heirs.map(|(from_end, &heir)| (heir, depth + 1, from_end == 0)));
        }
    }
    branches
}

/// The nearest ancestor that has another name.
fn parent<'a>(config: &'a Config, family: Family, name: &str) -> Option<&'a str> {
    let definitions = config.definitions(family, name);
    let mut parents = definitions.map_while(|definition| Some(definition.parent.as_ref()?.text()));
    parents.find(|parent| *parent != name)
}
