//! Saying where a value came from.

use std::path::Path;

use crate::{
    config::{Layer, Origin, Setting},
    host::Host,
};

/// Shortens file names to what a person in this workspace would type.
pub struct Origins<'a> {
    host: &'a Host,
    workspace: &'a Path,
}

impl<'a> Origins<'a> {
    pub fn new(host: &'a Host, workspace: &'a Path) -> Self {
        Self { host, workspace }
    }

    pub fn path(&self, path: &Path) -> String {
        match path.strip_prefix(self.workspace) {
            Ok(inside) if inside != Path::new("") => inside.display().to_string(),
            _ => self.host.abbreviate(path),
        }
    }

    /// The file and line, or the layer where there is no file.
    pub fn place(&self, origin: &Origin) -> String {
        let file = origin.file.as_deref().map(Path::new);
        match (origin.layer, file, origin.line) {
            (Layer::CommandLine, ..) => "command line".into(),
            (Layer::BuiltIn, ..) | (_, None, _) => "built-in".into(),
            (_, Some(file), Some(line)) => format!("{}:{line}", self.path(file)),
            (_, Some(file), None) => self.path(file),
        }
    }

    /// The place, the profile or role that states the value, and what it overrode.
    pub fn story<T>(&self, setting: &Setting<T>) -> String {
        let one = |origin: &Origin| match &origin.definition {
            Some(definition) => format!("{} ({definition})", self.place(origin)),
            None => self.place(origin),
        };
        let overridden: Vec<_> = setting.overrides.iter().rev().map(one).collect();
        match overridden[..] {
            [] => one(&setting.origin),
            _ => format!(
                "{}, overrides {}",
                one(&setting.origin),
                overridden.join(" and ")
            ),
        }
    }
}
