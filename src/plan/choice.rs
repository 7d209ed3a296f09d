//! A profile and a role, merged with the layers around them.

use super::workspace::Access;
use crate::{
    config::{Agent, Config, Entry, Family, Item, Layer, Merged, Origin, Role, Setting},
    error::{Error, Kind, Result},
};

/// All that config says about one launch.
#[derive(Clone)]
pub(super) struct Choice<'a> {
    pub profile: Setting<String>,
    pub settings: Merged<'a>,
    pub role: Option<Setting<Role>>,
    pub warnings: Vec<Error>,
    pub config: &'a Config,
}

impl<'a> Choice<'a> {
    /// `masks` are those that apply with no config, and `profile` is the command line's, if any.
    pub fn new(config: &'a Config, masks: &'a [Entry], profile: Option<&str>) -> Result<Self> {
        let mut selected = config.selection();
        if let Some(name) = profile {
            selected = selected.overridden_by(from_command_line(name.into()));
        }
        let lineage = config.inherit(Family::Profile, &selected.value);
        let lineage = lineage.map_err(|error| match config.selections().last() {
            Some(saved) if profile.is_none() => error.at(saved.place.excerpt("selected here")),
            _ => error,
        })?;
        Ok(Self {
            warnings: lineage.warnings,
            ..Self::around(config, masks, selected, lineage.merged)
        })
    }

    /// Puts what a profile says in its place among the layers.
    pub fn around(
        config: &'a Config,
        masks: &'a [Entry],
        profile: Setting<String>,
        inherited: Merged<'a>,
    ) -> Self {
        let mut settings = Merged::default();
        settings.apply(config.defaults().iter().chain(masks));
        settings.overlay(inherited);
        settings.apply(config.settings());
        Self {
            profile,
            settings,
            role: None,
            warnings: Vec::new(),
            config,
        }
    }

    /// Takes on the command line's role, or else the profile's.
    pub fn with_role(mut self, asked: Option<&str>) -> Result<Self> {
        let entry = self.settings.scalar("role");
        let own = entry.and_then(|entry| match &entry.item {
            Item::Role(name) => Some(self.settings.setting(entry, name.clone())),
            _ => None,
        });
        let names = own
            .into_iter()
            .chain(asked.map(|name| from_command_line(name.into())));
        let Some(name) = names.reduce(Setting::overridden_by) else {
            return Ok(self);
        };
        let role = self.config.role(&name.value).map_err(|error| match entry {
            Some(entry) if asked.is_none() => entry.blame(error, "named here"),
            _ => error,
        })?;
        self.warnings.extend(role.warnings.clone());
        self.role = Some(name.map(|_| role));
        Ok(self)
    }

    pub fn agent(&self) -> Result<&'a Agent> {
        let (Some(entry), Some(name)) = (self.settings.scalar("agent"), self.settings.agent())
        else {
            return Err(Kind::ProfileIneligible
                .error(format!(
                    "the profile `{}` has no agent, so it is only a base",
                    self.profile.value
                ))
                .hint(r#"launch a profile that extends it, or add `agent "pi"` to it"#));
        };
        let blame = |error: Error| match error.excerpts[..] {
            [] => entry.blame(error, ""),
            _ => error,
        };
        self.config.agent(name).map_err(blame)
    }

    pub fn access(&self) -> Access {
        let role = self.role.as_ref();
        match role.and_then(|role| role.value.read_only.as_ref()) {
            Some(exceptions) => Access::ReadOnly {
                writable: exceptions.value.clone(),
            },
            None => Access::Writable,
        }
    }
}

fn from_command_line(name: String) -> Setting<String> {
    let origin = Origin {
        layer: Layer::CommandLine,
        ..Origin::default()
    };
    Setting::new(name, origin)
}
