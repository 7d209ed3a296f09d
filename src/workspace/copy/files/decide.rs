//! From what was last agreed and what each side has now, what to do with each path.
//!
//! Nothing here reads or writes a file.

use std::collections::HashMap;

use crate::workspace::copy::{RelPath, Sides, Version, tree::Stamp};

/// One path on which the sides, or their stamps, are not as last agreed.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub path: RelPath,
    pub base: Option<Version>,
    pub now: Sides<Option<Version>>,
    /// Only those that any later write would change.
    pub stamps: Sides<Option<Stamp>>,
    /// Whether the host's version may go in.
    pub inward: bool,
    /// Whether the copy's may come out.
    pub outward: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Action {
    /// They are the same.
    Agree,
    /// It may not cross in the direction that it would.
    Leave,
    ToCopy,
    ToHost,
    /// Both changed a file: merge the lines, and failing that, [`Action::Overrule`].
    Merge,
    /// The user's version goes in, and the agent's is kept in the store.
    Overrule,
    /// It may no longer be in the copy. The host's stays.
    Withdraw,
    /// It no longer crosses, and each side keeps what it has.
    Forget,
}

impl Observed {
    pub fn agent_changed(&self) -> bool {
        self.now.copy != self.base
    }

    pub fn user_changed(&self) -> bool {
        self.now.host != self.base
    }

    /// Whether the agent has work here that the host lacks and may take.
    pub fn is_pending(&self) -> bool {
        self.outward && self.agent_changed() && self.now.copy != self.now.host
    }
}

/// While a session runs. `observed` is sorted by path.
pub fn both_ways(observed: &[Observed]) -> Vec<Action> {
    let mut actions: Vec<_> = observed.iter().map(one_path).collect();
    // A file on one side and a directory's contents on the other cannot both stay.
    let at: HashMap<_, _> = observed.iter().map(|it| it.path.bytes()).zip(0..).collect();
    let is_file = |version: Option<Version>| version.is_some_and(|it| it != Version::Directory);
    for (index, inner) in observed.iter().enumerate() {
        for outer in inner.path.ancestors().filter_map(|up| at.get(up).copied()) {
            let (outer, now): (usize, _) = (outer, observed[outer].now);
            if is_file(now.copy) && inner.now.host.is_some() && goes_in(actions[index]) {
                actions[outer] = Action::Overrule;
            }
            if is_file(now.host) && inner.now.copy.is_some() && goes_in(actions[outer]) {
                actions[index] = overrule(inner);
            }
        }
    }
    actions
}

fn goes_in(action: Action) -> bool {
    matches!(action, Action::ToCopy | Action::Overrule)
}

fn one_path(it: &Observed) -> Action {
    let is_file = |version| matches!(version, Some(Version::File { .. }));
    match (it.user_changed(), it.agent_changed()) {
        _ if it.now.host == it.now.copy => Action::Agree,
        (false, _) if it.outward => Action::ToHost,
        (false, _) => Action::Leave,
        (true, _) if !it.inward => Action::Leave,
        (true, true) if it.outward && is_file(it.now.host) && is_file(it.now.copy) => Action::Merge,
        (true, _) => overrule(it),
    }
}

/// At a launch, when nothing may come out.
pub fn one_way(it: &Observed) -> Action {
    match it.now.copy {
        _ if it.inward && it.now.host == it.now.copy => Action::Agree,
        _ if it.inward => overrule(it),
        Some(_) if !it.agent_changed() => Action::Withdraw,
        _ => Action::Forget,
    }
}

/// The host's version goes in. Only a file that the agent wrote is worth keeping.
pub fn overrule(it: &Observed) -> Action {
    match it.now.copy {
        Some(Version::File { .. } | Version::Link(_)) if it.agent_changed() => Action::Overrule,
        _ => Action::ToCopy,
    }
}

/// The permissions for a file that the agent changed from `base` to `theirs`, and that has `ours`
/// on the host. git and other tools that replace a file give it the default ones, which says no
/// more than whether it is a program.
pub fn merge_mode(base: u32, ours: u32, theirs: u32, rewritten: bool) -> u32 {
    let changed = base ^ theirs;
    match theirs {
        0o644 | 0o755 if rewritten && changed & 0o100 == 0 => ours,
        0o644 if rewritten => ours & !0o111,
        // Whoever may read it may run it.
        0o755 if rewritten => ours | (ours & 0o444) >> 2,
        _ => (ours & !changed) | (theirs & changed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `-` is nothing, `/` a directory, and a letter a file.
    fn observed(path: &str, versions: &str) -> Observed {
        let version = |at: usize| match versions.as_bytes()[at] {
            b'-' => None,
            b'/' => Some(Version::Directory),
            letter => Some(Version::File {
                id: [letter; 20].into(),
                mode: 0o644,
            }),
        };
        Observed {
            path: path.into(),
            base: version(0),
            now: Sides {
                host: version(1),
                copy: version(2),
            },
            inward: true,
            outward: true,
            ..Observed::default()
        }
    }

    #[test]
    fn each_pair_of_changes_has_its_action() {
        for (versions, action) in [
            ("abb", Action::Agree),
            ("a--", Action::Agree),
            ("aba", Action::ToCopy),
            ("a-a", Action::ToCopy),
            ("aab", Action::ToHost),
            ("aa-", Action::ToHost),
            ("abc", Action::Merge),
            ("-bc", Action::Merge),
            ("a-b", Action::Overrule),
            ("ab-", Action::ToCopy),
            ("a/b", Action::Overrule),
        ] {
            assert_eq!(
                both_ways(&[observed("f", versions)]),
                [action],
                "{versions}"
            );
        }
    }

    #[test]
    fn a_file_that_may_not_go_in_is_never_merged_or_copied() {
        for versions in ["aba", "abc", "a-a"] {
            let kept_out = Observed {
                inward: false,
                ..observed("f", versions)
            };
            assert_eq!(both_ways(&[kept_out]), [Action::Leave], "{versions}");
        }
    }

    #[test]
    fn the_user_wins_between_a_file_and_a_directorys_contents() {
        let agents_file = [observed("d", "//a"), observed("d/new", "-b-")];
        assert_eq!(both_ways(&agents_file), [Action::Overrule, Action::ToCopy]);
        let users_file = [observed("d", "/a/"), observed("d/new", "--b")];
        assert_eq!(both_ways(&users_file), [Action::ToCopy, Action::Overrule]);
    }

    #[test]
    fn nothing_comes_out_at_a_launch() {
        for (versions, action) in [
            ("aab", Action::Overrule),
            ("aa-", Action::ToCopy),
            ("--b", Action::Overrule),
        ] {
            assert_eq!(one_way(&observed("f", versions)), action, "{versions}");
        }
    }

    #[test]
    fn a_rewrite_does_not_open_a_private_file_and_a_chmod_does() {
        assert_eq!(merge_mode(0o600, 0o600, 0o644, true), 0o600);
        assert_eq!(merge_mode(0o600, 0o600, 0o755, true), 0o700);
        assert_eq!(merge_mode(0o644, 0o644, 0o755, true), 0o755);
        assert_eq!(merge_mode(0o600, 0o600, 0o644, false), 0o644);
        assert_eq!(merge_mode(0o664, 0o664, 0o644, true), 0o664);
        assert_eq!(merge_mode(0o644, 0o640, 0o644, true), 0o640);
    }
}
