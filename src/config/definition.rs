//! Reads profiles and roles, which have the same shape: a parent, removals and entries.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use super::{
    Entry, Item, Layer, Origin, Paths, PortMapping, names,
    settings::{Reader, shared},
    syntax::{Node, Problems, Value},
};
use crate::{config::HostPattern, error::Result};

const SHARED_NODES: [&str; 3] = ["extends", "without", "description"];
pub(super) const PROFILE_NODES: [&str; 4] = ["agent", "args", "role", "disabled"];
const ROLE_NODES: [&str; 4] = ["prompt", "directives", "match", "workspace"];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Family {
    Profile,
    Role,
}

impl Family {
    /// What `without` can drop.
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Profile => &[
                "env",
                "mounts",
                "cache",
                "files",
                "share",
                "secrets",
                "services",
                "network",
                "allow",
                "deny",
                "host-ports",
                "ports",
                "packages",
                "image",
                "memory",
                "cpus",
                "pids",
                "ssh-agent",
                "sudo",
                "agent",
                "args",
                "role",
                "description",
            ],
            Self::Role => &[
                "prompt",
                "directives",
                "verbs",
                "keywords",
                "files",
                "workspace",
                "description",
            ],
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Profile => "profile",
            Self::Role => "role",
        })
    }
}

/// A profile or a role as it was written, before it inherits anything.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub origin: Origin,
    /// What `extends` names.
    pub parent: Option<Value>,
    pub entries: Vec<Entry>,
    pub(super) removals: Vec<Removal>,
}

/// One part of a `without` block.
#[derive(Clone, Debug)]
pub(super) struct Removal {
    field: &'static str,
    /// `None` drops all of the field.
    name: Option<String>,
    /// A mount may be named by its source too.
    source: Option<PathBuf>,
    pub at: Value,
}

impl Removal {
    pub fn covers(&self, entry: &Entry) -> bool {
        let is_named = |name: &String| match &entry.item {
            Item::Mount(rule) if self.source.as_ref() == Some(&rule.source) => true,
            _ => *name == entry.key.name,
        };
        self.field == entry.key.field && self.name.as_ref().is_none_or(is_named)
    }
}

impl Definition {
    /// The profile that every agent has under its own name.
    pub(super) fn of_agent(name: &str, origin: Origin) -> Self {
        let agent = Entry {
            origin: origin.clone(),
            ..Entry::built_in(Item::Agent(name.into()))
        };
        Self {
            name: name.into(),
            origin,
            parent: None,
            entries: vec![agent],
            removals: Vec::new(),
        }
    }

    pub(super) fn read(
        family: Family,
        node: &Node,
        paths: &Paths,
        problems: &mut Problems,
    ) -> Result<Self> {
        let name = node.title(names::definition)?;
        if family == Family::Role && name == "auto" {
            return Err(node.args[0]
                .error("a role cannot be called `auto`")
                .hint("`-r auto` picks a role from the task; choose another name"));
        }
        let (mut parent, mut removals) = (None, Vec::new());
        let mut reader = Reader::new(paths, problems);
        reader.each(node.children(), |reader, child| match child.name() {
            "extends" => read_parent(child, &mut parent),
            "without" => read_removals(family, child.block()?, paths, &mut removals),
            "description" => reader.single(child, |value| text(value).map(Item::Description)),
            _ if family == Family::Profile => read_profile_node(reader, child),
            _ => read_role_node(reader, child),
        });
        let mut entries = reader.finish();
        let definition: Arc<str> = name.as_str().into();
        for entry in &mut entries {
            entry.origin.definition = Some(Arc::clone(&definition));
            if family == Family::Profile {
                entry.origin.layer = Layer::Profile;
            }
        }
        Ok(Self {
            name,
            origin: node.origin(),
            parent,
            entries,
            removals,
        })
    }
}

fn text(value: &Value) -> Result<String> {
    value.string().map(Into::into)
}

fn read_parent(node: &Node, parent: &mut Option<Value>) -> Result<()> {
    let value = node.value()?;
    value.string()?;
    match parent.replace(value.clone()) {
        None => Ok(()),
        Some(first) => Err(value
            .error("`extends` names one parent")
            .at(first.place.excerpt("the first is here"))
            .hint("to inherit from both, let one of them extend the other")),
    }
}

fn read_profile_node(reader: &mut Reader, node: &Node) -> Result<()> {
    match node.name() {
        "agent" => reader.single(node, |value| text(value).map(Item::Agent)),
        "args" => reader.list(node, |value| text(value).map(Item::Arg)),
        "role" => reader.single(node, |value| text(value).map(Item::Role)),
        "disabled" => reader.flag(node, Item::Disabled),
        _ => reader.setting(node, &[&SHARED_NODES[..], &PROFILE_NODES].concat()),
    }
}

fn read_role_node(reader: &mut Reader, node: &Node) -> Result<()> {
    let word = |value: &Value| Ok(value.as_typed()?.trim().to_lowercase());
    match node.name() {
        "prompt" => reader.list(node, |value| text(value).map(Item::Prompt)),
        "directives" => reader.list(node, |value| text(value).map(Item::Directive)),
        "match" => {
            reader.each(node.block()?, |reader, hint| match hint.name() {
                "verbs" => reader.list(hint, |value| word(value).map(Item::MatchVerb)),
                "keywords" => reader.list(hint, |value| word(value).map(Item::MatchKeyword)),
                "files" => reader.list(hint, |value| file_pattern(value).map(Item::MatchFile)),
                _ => Err(hint.unknown(&["verbs", "keywords", "files"])),
            });
            Ok(())
        }
        "workspace" => {
            reader.add(access(node).map(Item::Workspace), &node.name);
            Ok(())
        }
        name if super::settings::NODES.contains(&name) => Err(node
            .error(format!(
                "a role cannot set `{name}`: it narrows and never grants"
            ))
            .hint("put it in a profile, and give the profile this role")),
        _ => Err(node.unknown(&[&SHARED_NODES[..], &ROLE_NODES].concat())),
    }
}

fn file_pattern(value: &Value) -> Result<String> {
    let pattern = value.string()?;
    match globset::Glob::new(pattern) {
        Ok(_) => Ok(pattern.into()),
        Err(cause) => Err(value
            .error(format!("this is not a file pattern: {}", cause.kind()))
            .hint(r#"write a name or a glob: "Cargo.toml" "*.csproj""#)),
    }
}

fn access(node: &Node) -> Result<Option<Vec<PathBuf>>> {
    let mode = node.only_properties(&[])?.at_most(1)?.first()?;
    match mode.string()? {
        "writable" => node.no_block().map(|_| None),
        "read-only" => {
            let mut writable = Vec::new();
            for child in node.children() {
                if child.name() != "writable" {
                    return Err(child.unknown(&["writable"]));
                }
                for value in child.values()? {
                    writable.push(exception(value)?);
                }
            }
            Ok(Some(writable))
        }
        _ => Err(mode.unknown("mode", &["read-only", "writable"])),
    }
}

fn exception(value: &Value) -> Result<PathBuf> {
    let typed = value.string()?;
    let parts = Path::new(typed).components();
    let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
    let is_plain = |part| matches!(part, Component::Normal(_));
    if path.file_name().is_some() && path.components().all(is_plain) && !path.starts_with("~") {
        return Ok(path);
    }
    Err(value
        .error(format!("`{typed}` is not a path inside the workspace"))
        .hint(r#"a role can leave only parts of the workspace writable: writable "docs""#))
}

fn read_removals(
    family: Family,
    nodes: &[Node],
    paths: &Paths,
    removals: &mut Vec<Removal>,
) -> Result<()> {
    for node in nodes {
        // These blocks may be spelled here as they are where they are set.
        if node.children.is_some() && matches!(node.name(), "network" | "match") {
            read_removals(family, node.block()?, paths, removals)?;
            continue;
        }
        let fields = family.fields();
        let field = fields.iter().find(|field| **field == node.name());
        let all = Removal {
            field: field.ok_or_else(|| node.unknown(fields))?,
            name: None,
            source: None,
            at: node.name.clone(),
        };
        if node.only_properties(&[])?.no_block()?.args.is_empty() {
            removals.push(all);
            continue;
        }
        for value in &node.args {
            let is_mount = all.field == "mounts";
            removals.push(Removal {
                name: Some(key_name(family, all.field, value, paths)?),
                source: is_mount.then(|| paths.source(value)).transpose()?,
                at: value.clone(),
                ..all
            });
        }
    }
    Ok(())
}

/// `value` as the keys of `field` spell it.
fn key_name(family: Family, field: &str, value: &Value, paths: &Paths) -> Result<String> {
    Ok(match field {
        "mounts" => paths.target(value)?.display().to_string(),
        "allow" | "deny" => value.parse::<HostPattern>()?.to_string(),
        "ports" => value.parse::<PortMapping>()?.host.to_string(),
        "verbs" | "keywords" => value.as_typed()?.to_lowercase(),
        "env" | "cache" | "secrets" | "services" | "host-ports" | "packages" | "directives" => {
            value.as_typed()?.into()
        }
        "files" if family == Family::Role => value.as_typed()?.into(),
        "share" => shared(value)?.display().to_string(),
        _ => {
            return Err(value
                .error(format!("`{field}` can only be dropped whole"))
                .hint(format!("write `without {{ {field} }}`")));
        }
    })
}
