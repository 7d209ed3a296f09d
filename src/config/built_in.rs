//! The lowest layer. Each part of it is parsed when it is first needed, and most launches need none.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{
    Agent, Definition, Entry, Item, Layer, Origin, Paths,
    contents::Contents,
    syntax::{Problems, Source},
};

pub const DEFAULT_PROFILE: &str = "pi";

/// Room for parallel builds, since threads count too, but not for a fork bomb.
const DEFAULT_PIDS: u32 = 4096;

macro_rules! file {
    ($name:literal) => {
        LazyLock::new(|| {
            read(
                $name,
                include_str!(concat!("../builtin/roles/", $name, ".kdl")),
            )
        })
    };
}

macro_rules! roles {
    ($($name:literal),*) => { [$(($name, file!($name))),*] };
}

pub static ROLES: [(&str, LazyLock<Contents>); 7] = roles![
    "architect",
    "curator",
    "designer",
    "implementer",
    "planner",
    "researcher",
    "reviewer"
];

pub static DIRECTIVES: LazyLock<Contents> = file!("directives");
pub static MISSIONS: LazyLock<Contents> = file!("missions");

fn read(name: &str, text: &str) -> Contents {
    let source = Source::new(&format!("<built-in {name}>"), Layer::BuiltIn, text);
    let mut problems = Problems::default();
    let contents = Contents::read(vec![source], &Paths::default(), &mut problems);
    debug_assert_eq!(problems.errors, []);
    contents
}

pub fn role(name: &str) -> Option<&'static Definition> {
    let (_, contents) = ROLES.iter().find(|(role, _)| *role == name)?;
    contents.roles.get(name)
}

/// The defaults, and a profile for each agent.
pub fn contents() -> Contents {
    let profile = |name: &str| (name.into(), Definition::of_agent(name, Origin::default()));
    Contents {
        settings: vec![Entry::built_in(Item::Pids(DEFAULT_PIDS))],
        agent_profiles: BTreeMap::from(Agent::BUILT_IN.map(profile)),
        ..Contents::default()
    }
}
