//! The variables of a container.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::{
    config::{Origin, Setting, Variable},
    host::Host,
};

/// Each name is there once.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Environment(Vec<Setting<Variable>>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<&Setting<Variable>> {
        self.iter().find(|variable| variable.value.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The value that the plan states for `name`. A forwarded variable has none.
    pub fn stated(&self, name: &str) -> Option<&str> {
        self.get(name)?.value.value.as_deref()
    }

    /// The value that `name` will have in the container.
    pub fn value_of<'a>(&'a self, host: &'a Host, name: &str) -> Option<&'a str> {
        self.get(name)?;
        self.stated(name).or_else(|| host.var(name))
    }

    /// Adds a variable, in place of any that has its name.
    pub fn insert(&mut self, mut variable: Setting<Variable>) {
        let old = self.remove(&variable.value.name);
        variable.overrides.extend(old.map(|old| old.origin));
        self.0.push(variable);
    }

    /// Sets a variable whatever config says.
    pub fn set(&mut self, name: &str, value: &str, origin: Origin) {
        self.insert(Setting::new(variable(name, Some(value)), origin));
    }

    /// Sets a variable unless it is set already, and says whether it did. `None` forwards the host's.
    pub fn set_default(&mut self, name: &str, value: Option<&str>) -> bool {
        let unset = !self.has(name);
        if unset {
            self.0.push(Setting::built_in(variable(name, value)));
        }
        unset
    }

    pub fn remove(&mut self, name: &str) -> Option<Setting<Variable>> {
        let place = self.iter().position(|old| old.value.name == name)?;
        Some(self.0.remove(place))
    }
}

impl Deref for Environment {
    type Target = [Setting<Variable>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

fn variable(name: &str, value: Option<&str>) -> Variable {
    Variable {
        name: name.into(),
        value: value.map(Into::into),
    }
}
