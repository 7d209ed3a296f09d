//! Config: layers, mounts, `ramekin config`, and approval.

mod approval;
mod container;
mod docs;
mod file_modes;
mod files;
mod layers;
mod mounts;
mod report;

use serde_json::Value;

use crate::support::TestHost;

/// What `ramekin config --json` says, given `args` too.
#[track_caller]
fn plan(host: &TestHost, args: &[&str]) -> Value {
    let command = host.ramekin(["config", "--json"]).args(args);
    command.run().success().json()
}

/// The object in `list` whose `key` is `value`.
#[track_caller]
fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|it| it[key] == value);
    found.unwrap_or_else(|| panic!("no {key} {value} in {list:#}"))
}

/// The `key` of each object in `list` that is `wanted`.
fn column(list: &Value, key: &str, wanted: impl Fn(&Value) -> bool) -> Vec<String> {
    let objects = list.as_array().unwrap().iter().filter(|it| wanted(it));
    objects.map(|it| it[key].as_str().unwrap().into()).collect()
}
