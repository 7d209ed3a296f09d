//! Missions: lists of launches.

use serde::{Deserialize, Serialize};

use super::{
    Origin, names,
    syntax::{Node, Problems, Value},
};
use crate::error::Result;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Mission {
    pub name: String,
    pub description: Option<String>,
    pub steps: Vec<Step>,
    pub origin: Origin,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Step {
    /// Unique in its mission. Any printable text, so not fit for a path.
    pub name: String,
    pub profile: Option<String>,
    pub role: Option<String>,
    pub prompt: Option<String>,
    /// Shell commands that must pass in the container once the agent is done.
    pub checks: Vec<String>,
    /// Whether to wait for the user afterwards.
    pub pause: bool,
    pub origin: Origin,
}

impl Mission {
    pub(super) fn read(node: &Node, problems: &mut Problems) -> Result<Self> {
        let mut mission = Self {
            name: node.title(names::definition)?,
            description: None,
            steps: Vec::new(),
            origin: node.origin(),
        };
        for child in node.children() {
            problems.keep(mission.add(child));
        }
        if node.children().iter().all(|child| child.name() != "step") {
            return Err(node
                .error(format!("the mission `{}` has no steps", mission.name))
                .hint(r#"add one to its block: step "build" role="implementer""#));
        }
        Ok(mission)
    }

    fn add(&mut self, node: &Node) -> Result<()> {
        match node.name() {
            "description" if self.description.is_some() => {
                return Err(node.error("`description` is set twice").hint("keep one"));
            }
            "description" => self.description = Some(node.string()?),
            "step" => {
                let step = Step::read(node)?;
                if self.steps.iter().any(|other| other.name == step.name) {
                    return Err(node.args[0]
                        .error(format!("two steps are called `{}`", step.name))
                        .hint("give each step a name of its own"));
                }
                self.steps.push(step);
            }
            _ => return Err(node.unknown(&["step", "description"])),
        }
        Ok(())
    }
}

impl Step {
    fn read(node: &Node) -> Result<Self> {
        node.only_properties(&["profile", "role", "pause"])?;
        let text = |key| node.property(key).map(Value::string).transpose();
        let pause = node.property("pause").map(Value::bool).transpose()?;
        let (mut paragraphs, mut checks) = (Vec::new(), Vec::new());
        for child in node.children() {
            match child.name() {
                "prompt" => paragraphs.extend(child.strings()?),
                "check" => checks.push(child.string()?),
                _ => return Err(child.unknown(&["prompt", "check"])),
            }
        }
        Ok(Self {
            name: node.at_most(1)?.first()?.name(names::definition)?,
            profile: text("profile")?.map(Into::into),
            role: text("role")?.map(Into::into),
            prompt: (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n")),
            checks,
            pause: pause.unwrap_or(false),
            origin: node.origin(),
        })
    }
}
