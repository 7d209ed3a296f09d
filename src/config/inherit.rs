//! `extends` and `without`, for profiles and roles alike.

use std::{collections::HashSet, ptr};

use super::{Config, Definition, Family, Merged, catalog::not_found, syntax::Value};
use crate::error::{Error, Kind, Result};

/// How much of a long chain an error prints, at each end.
const CHAIN_SHOWN: usize = 12;

/// A profile or a role with all that it inherits.
#[derive(Clone, Debug)]
pub struct Lineage<'a> {
    /// The definition itself, then its parent, and so on.
    pub chain: Vec<&'a Definition>,
    pub merged: Merged<'a>,
    /// Parts of `without` blocks that drop nothing, which is what a misspelling looks like.
    pub warnings: Vec<Error>,
}

impl Lineage<'_> {
    /// The names of its parent, that one's parent, and so on.
    pub fn ancestors(&self) -> Vec<String> {
        self.chain[1..]
            .iter()
            .map(|parent| parent.name.clone())
            .collect()
    }
}

impl Config {
    pub fn inherit(&self, family: Family, name: &str) -> Result<Lineage<'_>> {
        let mut lineage = Lineage {
            chain: self.ancestry(family, name)?,
            merged: Merged::default(),
            warnings: Vec::new(),
        };
        for definition in lineage.chain.iter().rev() {
            for removal in &definition.removals {
                if !lineage.merged.remove(|entry| removal.covers(entry)) {
                    let (name, entry) = (&definition.name, removal.at.text());
                    let message =
                        format!("`{name}` does not inherit `{entry}`, so nothing is dropped");
                    let hint = "check the spelling; `without` reaches only what `extends` brings";
                    lineage.warnings.push(removal.at.error(message).hint(hint));
                }
            }
            refuse_foreign_args(&lineage.merged, definition)?;
            lineage.merged.apply(&definition.entries);
        }
        Ok(lineage)
    }

    /// What `definition` extends. Its own name means the next definition down.
    pub fn parent(&self, family: Family, definition: &Definition) -> Option<&Definition> {
        let name = definition.parent.as_ref()?.text();
        let mut candidates = self.definitions(family, name);
        if name == definition.name {
            candidates.find(|candidate| ptr::eq(*candidate, definition))?;
        }
        candidates.next()
    }

    fn ancestry(&self, family: Family, name: &str) -> Result<Vec<&Definition>> {
        let unknown = |kind, name| not_found(kind, &family.to_string(), name, self.names(family));
        let (missing, broken) = match family {
            Family::Profile => (Kind::ProfileNotFound, Kind::ProfileIneligible),
            Family::Role => (Kind::RoleNotFound, Kind::ConfigInvalid),
        };
        let found = self.definition(family, name);
        let mut youngest = found.ok_or_else(|| unknown(missing, name))?;
        let mut chain = vec![youngest];
        let mut seen = HashSet::from([ptr::from_ref(youngest)]);
        while let Some(named) = &youngest.parent {
            let fail = |fault: &str| {
                let chain = describe(&chain, named);
                let message = format!("the {family} `{name}` {fault}: {chain}");
                broken.error(message).at(named.place.excerpt(""))
            };
            youngest = match self.parent(family, youngest) {
                Some(parent) if seen.insert(parent) => parent,
                Some(_) => return Err(fail("inherits in a cycle").hint("remove one `extends`")),
                None if named.text() == youngest.name => {
                    return Err(fail("has a missing ancestor")
                        .hint("its own name means a lower layer's definition, and there is none"));
                }
                None => {
                    let hint = unknown(broken, named.text()).hint;
                    return Err(Error {
                        hint,
                        ..fail("has a missing ancestor")
                    });
                }
            };
            chain.push(youngest);
        }
        Ok(chain)
    }
}

fn describe(chain: &[&Definition], last: &Value) -> String {
    let names = chain.iter().map(|definition| definition.name.as_str());
    let mut names: Vec<_> = names.chain([last.text()]).collect();
    if names.len() > 2 * CHAIN_SHOWN {
        names.splice(CHAIN_SHOWN..names.len() - CHAIN_SHOWN, ["..."]);
    }
    names.join(" → ")
}

/// One agent's arguments mean nothing to another.
fn refuse_foreign_args(inherited: &Merged, definition: &Definition) -> Result<()> {
    let (Some(old), Some(args)) = (inherited.scalar("agent"), inherited.scalar("args")) else {
        return Ok(());
    };
    let mut entries = definition.entries.iter();
    let Some(new) = entries.find(|entry| entry.key == old.key && entry.item != old.item) else {
        return Ok(());
    };
    let error = Kind::ProfileIneligible
        .error(format!(
            "the profile `{}` changes the agent but inherits arguments meant for {}",
            definition.name,
            inherited.agent().unwrap_or_default()
        ))
        .hint("add `without { args }`, or move what they share to a base with no agent");
    Err(args.blame(new.blame(error, ""), "inherited from here"))
}
