//! What one layer holds.

use std::collections::{BTreeMap, HashMap};

use super::{
    Definition, Entry, Family, Mission, Paths, Setting, definition, merge, names,
    settings::Reader,
    syntax::{self, Node, Problems, Source, Value},
};
use crate::error::Result;

const DEFINITIONS: [&str; 5] = ["profile", "role", "directive", "mission", "agent"];

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub settings: Vec<Entry>,
    /// The default profile.
    pub selection: Option<Value>,
    pub profiles: BTreeMap<String, Definition>,
    pub roles: BTreeMap<String, Definition>,
    pub directives: BTreeMap<String, Setting<String>>,
    pub missions: BTreeMap<String, Mission>,
    /// Read when they are used, since one may extend a built-in agent.
    pub agents: BTreeMap<String, Node>,
    pub agent_profiles: BTreeMap<String, Definition>,
}

impl Contents {
    pub fn read(sources: Vec<Source>, paths: &Paths, problems: &mut Problems) -> Self {
        let files = sources.into_iter();
        let nodes: Vec<_> = files
            .flat_map(|source| syntax::parse(source, problems))
            .collect();
        refuse_redefinitions(&nodes, problems);
        let mut contents = Self::default();
        let mut reader = Reader::new(paths, problems);
        reader.each(&nodes, |reader, node| contents.add(node, reader));
        contents.settings = reader.finish();
        contents
    }

    pub fn definitions(&self, family: Family) -> &BTreeMap<String, Definition> {
        match family {
            Family::Profile => &self.profiles,
            Family::Role => &self.roles,
        }
    }

    fn add(&mut self, node: &Node, reader: &mut Reader) -> Result<()> {
        let mut define = |family, definitions: &mut BTreeMap<_, _>| {
            let definition = Definition::read(family, node, reader.paths, reader.problems)?;
            definitions.insert(definition.name.clone(), definition);
            Ok(())
        };
        match (node.name(), node.children.is_some()) {
            ("profile", true) => return define(Family::Profile, &mut self.profiles),
            ("role", true) => return define(Family::Role, &mut self.roles),
            ("profile", false) => {
                node.string()?;
                self.selection = node.args.first().cloned();
            }
            ("agent", true) => {
                let name = node.title(names::plain)?;
                let profile = Definition::of_agent(&name, node.origin());
                self.agent_profiles.insert(name.clone(), profile);
                self.agents.insert(name, node.clone());
            }
            ("directive", _) => {
                let [name, text] = node.values()? else {
                    return Err(node.error("a directive has a name and a text").hint(
                        r#"write directive "no-new-deps" "Ask before adding a dependency.""#,
                    ));
                };
                let text = node.setting(text.string()?.into());
                self.directives.insert(name.name(names::definition)?, text);
            }
            ("mission", _) => {
                let mission = Mission::read(node, reader.problems)?;
                self.missions.insert(mission.name.clone(), mission);
            }
            (name, _) if definition::PROFILE_NODES.contains(&name) || name == "extends" => {
                return Err(node.error(format!("this `{name}` belongs in a profile")).hint(
                    format!(r#"write `profile "mine" {{ {name} ... }}`, and select it with `profile "mine"`"#),
                ));
            }
            _ => return reader.setting(node, &DEFINITIONS),
        }
        Ok(())
    }
}

fn refuse_redefinitions(nodes: &[Node], problems: &mut Problems) {
    let mut seen = HashMap::new();
    for node in nodes {
        let (kind, Some(name)) = (node.name(), node.args.first()) else {
            continue;
        };
        let subject = match (kind, &node.children) {
            ("profile", None) => "the default profile is selected".into(),
            _ if DEFINITIONS.contains(&kind) => format!("the {kind} `{}` is defined", name.text()),
            _ => continue,
        };
        if let Some(first) = seen.insert(subject.clone(), name) {
            problems.push(
                name.error(format!("{subject} twice"))
                    .at(first.place.excerpt("first here"))
                    .hint(merge::REPEAT_HINT),
            );
        }
    }
}
