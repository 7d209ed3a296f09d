//! Grants that no single setting shows. A project can repeat one of the user's lines word for word,
//! in a layer where it outranks a mask or a secret, or take away the mount that a mask goes by.

use super::Comparison;
use crate::{
    config::{Entry, Item, Key, Merged, Variable},
    plan::{Grant, masks::Masks, mounts},
    workspace::paths,
};

impl Comparison<'_> {
    pub(super) fn revealed_secrets(&self) -> Vec<Grant> {
        let (with, without) = (&self.with.settings, &self.without.settings);
        let secrets = without.entries().filter(|it| it.key.field == "secrets");
        let revealed = secrets.filter_map(|secret| {
            let name = &secret.key.name;
            let variable = handing_over(with, name)?;
            handing_over(without, name).is_none().then(|| {
                let summary =
                    format!("read the host's variable {name}, which you keep as a secret");
                Grant::new(summary, &variable.origin)
            })
        });
        revealed.collect()
    }

    pub(super) fn uncovered_paths(&self) -> Vec<Grant> {
        let (with, without) = (&self.with.settings, &self.without.settings);
        if mounts::rules(without).next().is_none() {
            return Vec::new();
        }
        let [now, before] = [with, without].map(|settings| Masks::of(self.resolver, settings));
        let mut uncovered = Vec::new();
        for (mask, path) in before.hidden() {
            let stands = with.get(&mask.key).is_some_and(|it| it.item == mask.item);
            if stands && path.exists() && now.over(path).next().is_none() {
                uncovered.push((*mask, path.clone()));
            }
        }
        for (entry, rule) in mounts::rules(with) {
            let Some(own) = without.get(&entry.key).filter(|own| own.item == entry.item) else {
                continue;
            };
            let source = paths::resolve(&rule.source);
            if before.hide_mount(own, &source) && !now.hide_mount(entry, &source) {
                uncovered.push((entry, source));
            }
        }
        let grants = uncovered.into_iter();
        grants
            .map(|(entry, path)| Grant::new(self.resolver.unmasking(&path), &entry.origin))
            .collect()
    }
}

/// The entry that forwards the host's `name`, unless a secret of that name prevails over it.
fn handing_over<'a>(settings: &Merged<'a>, name: &str) -> Option<&'a Entry> {
    let get = |field| {
        let name = name.into();
        settings.get(&Key { field, name })
    };
    let variable = get("env")?;
    let forwards = matches!(variable.item, Item::Env(Variable { value: None, .. }));
    let prevails = get("secrets").is_none_or(|secret| variable.origin.layer > secret.origin.layer);
    (forwards && prevails).then_some(variable)
}
