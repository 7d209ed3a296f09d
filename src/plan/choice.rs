//! A profile and a role, merged with the layers around them.

use std::path::PathBuf;

use crate::{
    config::{Agent, Config, Entry, Family, FileMode, Item, Layer, Merged, Origin, Role, Setting},
    error::{Error, Kind, Result},
};

/// All that config and the command line say about one launch.
#[derive(Clone)]
pub(super) struct Choice<'a> {
    pub profile: Setting<String>,
    pub settings: Merged<'a>,
    pub role: Option<Setting<Role>>,
    pub file_mode: Setting<FileMode>,
    pub warnings: Vec<Error>,
    pub config: &'a Config,
}

impl<'a> Choice<'a> {
    /// `profile` is the command line's, if any.
    pub fn new(config: &'a Config, profile: Option<&str>) -> Result<Self> {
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
            ..Self::around(config, selected, lineage.merged)
        })
    }

    /// Puts what a profile says in its place among the layers.
    fn around(config: &'a Config, profile: Setting<String>, inherited: Merged<'a>) -> Self {
        let mut settings = Merged::default();
        settings.apply(config.defaults());
        settings.overlay(inherited);
        settings.apply(config.settings());
        let file_mode = settings.scalar("files").and_then(|entry| match entry.item {
            Item::Files(mode) => Some(settings.setting(entry, mode)),
            _ => None,
        });
        Self {
            profile,
            settings,
            role: None,
            file_mode: file_mode.unwrap_or_default(),
            warnings: Vec::new(),
            config,
        }
    }

    /// The same, with `masks` below every layer.
    pub fn with_default_masks(&self, masks: &'a [Entry]) -> Self {
        let mut choice = self.clone();
        let stated = std::mem::take(&mut choice.settings);
        choice.settings.apply(masks);
        choice.settings.overlay(stated);
        choice
    }

    /// Takes on the command line's mode, if it gives one.
    pub fn with_file_mode(mut self, asked: Option<FileMode>) -> Self {
        if let Some(mode) = asked {
            self.file_mode = self.file_mode.overridden_by(from_command_line(mode));
        }
        self
    }

    /// What this launch would be under `own`, the config without the project's: the profile of the
    /// same name, or else the user's default, or else no profile at all.
    pub fn baseline(&self, own: &'a Config) -> Self {
        let asked = self.role.as_ref().filter(|role| role.origin.file.is_none());
        let asked = asked.map(|role| role.value.name.as_str());
        let role = asked.filter(|name| own.definition(Family::Role, name).is_some());
        let profile = |name| {
            let choice = Self::new(own, name).ok()?;
            Some(choice.clone().with_role(role).unwrap_or(choice))
        };
        profile(Some(&self.profile.value))
            .or_else(|| profile(None))
            .unwrap_or_else(|| Self::around(own, own.selection(), Merged::default()))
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

    /// The role's setting that makes the workspace read-only, with the paths that it leaves writable.
    pub fn read_only(&self) -> Option<&Setting<Vec<PathBuf>>> {
        self.role.as_ref()?.value.read_only.as_ref()
    }

    /// Under a read-only role, the only paths that the agent may write, from the root.
    pub fn writable_paths(&self) -> Option<&[PathBuf]> {
        Some(&self.read_only()?.value)
    }
}

fn from_command_line<T>(value: T) -> Setting<T> {
    let origin = Origin {
        layer: Layer::CommandLine,
        ..Origin::default()
    };
    Setting::new(value, origin)
}
