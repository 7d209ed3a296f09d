//! Random scripts of git commands, split between the sides, against one plain repository.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use proptest::{collection::vec, prelude::*, sample::select};
use ramekin::workspace::copy::Side;

use super::{contents, prepared_here, session::Session, sh};
use crate::support::{TestHost, seeded};

/// Makes `../origin`, with two branches that conflict.
const ORIGIN: &str =
    "git config --global protocol.file.allow always; git config --global advice.detachedHead false
git init -q -b main ../lib; cd ../lib; seq 9 > a; git add .; git commit -qm Lib
git init -q -b main $FORMAT ../origin; cd ../origin; git config uploadpack.allowFilter true
mkdir in out; for file in a b in/c out/d; do seq 9 | sed \"s|^|$file |\" > $file; done
echo '*.log' > .gitignore; git add .; git commit -qm One
eval \"$EXTRA\"; git add .; git commit -q --allow-empty -m Extra
git switch -qc side; sed -i '1s/$/ side/' a out/d; echo e > out/e; git add .; git commit -qm Side
sed -i '9s/$/ side/' a; git commit -qam 'Side two'
git switch -q main; sed -i '1s/$/ main/;9s/$/ main/' a; git commit -qam Main";

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Options for `git init`.
    format: &'static str,
    /// Runs in the origin.
    extra: &'static str,
    /// Makes the repository `$1` from `$ORIGIN`.
    clone: &'static str,
    /// Further commands for the script.
    commands: &'static [&'static str],
}

const CLONE: &str = "git clone -q $ORIGIN $1";

pub const PLAIN: Kind = Kind {
    format: "",
    extra: "",
    clone: CLONE,
    commands: &["git status -s"],
};

pub const CRLF: Kind = Kind {
    extra: "echo '* text eol=crlf' > .gitattributes",
    commands: &["printf 'N\\r\\n' >> FILE"],
    ..PLAIN
};

pub const LFS: Kind = Kind {
    extra: "git lfs install --skip-repo; git lfs track '*.bin'; printf 'x\\0' > big.bin",
    commands: &[
        "printf 'N\\0' > big.bin",
        "printf 'N\\0' > new.bin; git add new.bin",
        "git checkout -- big.bin",
    ],
    ..PLAIN
};

pub const SPARSE: Kind = Kind {
    clone: "git clone -q $ORIGIN $1; git -C $1 sparse-checkout set --sparse-index in",
    ..PLAIN
};

pub const PARTIAL: Kind = Kind {
    clone: "git clone -q --filter=blob:none $ORIGIN $1",
    ..PLAIN
};

pub const SHALLOW: Kind = Kind {
    clone: "git clone -q --depth 2 --no-single-branch $ORIGIN $1",
    ..PLAIN
};

const SUBMODULE: Kind = Kind {
    extra: "git submodule -q add \"file://$PWD/../lib\" lib",
    clone: "git clone -q --recurse-submodules $ORIGIN $1",
    commands: &[
        "echo N >> lib/a",
        "git -C lib commit -qam N",
        "git add lib",
        "git submodule -q update",
        "git -C lib switch -qc BRANCH",
    ],
    ..PLAIN
};

const WORKTREE: Kind = Kind {
    clone: "git clone -q $ORIGIN $1.main; git -C $1.main switch -q --detach; git -C $1.main worktree add -q $1 main",
    ..PLAIN
};

const FORMATS: Kind = Kind {
    format: "--object-format=sha256",
    clone: "git clone -q --ref-format=reftable $ORIGIN $1; git -C $1 config core.splitIndex true; git -C $1 update-index --split-index --index-version 4",
    ..PLAIN
};

/// `N` becomes the step's number, and `FILE`, `BRANCH` and `LINE` a random one.
pub const EDITS: &[&str] = &[
    "sed -i 'LINEs/$/ N/' FILE",
    "sed -i 'LINEs/$/ N/' FILE; git commit -qam N",
    "sed -i 'LINEs/$/ N/' FILE; git commit -qam N",
    "echo N > in/new-N; git add -A; git commit -qm N",
    "echo N > in/new-N",
    "git rm -q FILE",
    "git mv FILE in/moved-N",
    "chmod +x FILE",
];

const COMMANDS: &[&str] = &[
    "git add FILE",
    "git add -A",
    "git add -N .",
    "git commit -qm N",
    "git commit -qa --amend -m N",
    "git restore --staged FILE",
    "git restore FILE",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "git clean -qfd",
    "git switch -q BRANCH",
    "git switch -q BRANCH",
    "git switch -qc BRANCH",
    "git switch -q --detach HEAD~",
    "git branch -f BRANCH",
    "git branch -qD BRANCH",
    "git branch -m BRANCH",
    "git branch -qu origin/side",
    "git tag -am N vN",
    "git notes add -fm N",
    "git stash -q",
    "git stash -qu",
    "git stash pop -q",
    "git stash drop -q",
    "git merge -q --no-edit origin/side",
    "git rebase -q origin/side",
    "git cherry-pick origin/side",
    "git revert --no-edit HEAD",
    "git pack-refs --all; git gc -q",
];

/// What to do while git is in the middle of something.
const RESOLUTIONS: &[&str] = &[
    "echo N > a; git add -A",
    "echo N > a; git add -A; for it in rebase merge cherry-pick revert; do git $it --continue && break; done",
    "for it in rebase merge cherry-pick revert; do git $it --abort && break; done",
];

/// Prints the operation in progress, if any, and its step.
const OPERATION: &str =
    "cd \"$(git rev-parse --git-dir)\"; cat rebase-merge/done MERGE_HEAD 2>/dev/null
for name in CHERRY_PICK_HEAD REVERT_HEAD; do git rev-parse -q --verify $name; done; true";

const STATE: &str = "describe() {
    git symbolic-ref -q HEAD; git rev-parse HEAD; git ls-files --stage -t; git stash list --format='%H %gs'
    git for-each-ref --format='%(refname) %(objectname) %(upstream)' refs/heads refs/tags refs/notes
    git status --porcelain; git fsck --connectivity-only --no-dangling 2>&1 | grep -i 'missing\\|broken'
}
describe; test -e lib/.git && cd lib && describe; true";

/// Picks a command from a list, and the words to fill in.
#[derive(Clone, Debug)]
pub struct Pick(prop::sample::Index, &'static str, &'static str, u8);

impl Pick {
    pub fn command(&self, commands: &[&str], number: usize) -> String {
        let command = self
            .0
            .get(commands)
            .replace("FILE", self.1)
            .replace("BRANCH", self.2)
            .replace("LINE", &self.3.to_string());
        // Not the `N` of `git add -N`.
        let words = command.split(' ').map(|word| {
            if word == "-N" {
                word.into()
            } else {
                word.replace('N', &number.to_string())
            }
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

pub fn pick() -> impl Strategy<Value = Pick> {
    let (files, branches) = (
        &["a", "b", "in/c"][..],
        &["main", "side", "topic", "topic/sub"][..],
    );
    (
        any::<prop::sample::Index>(),
        select(files),
        select(branches),
        1..10u8,
    )
        .prop_map(|(index, file, branch, line)| Pick(index, file, branch, line))
}

/// A host whose workspace is a repository of this kind, and the path of another just like it.
pub fn twins(kind: Kind) -> (TestHost, PathBuf) {
    let host = prepared_here("");
    let Kind {
        format,
        extra,
        clone,
        ..
    } = kind;
    let make = format!(
        "make() {{ {clone}; }}; ORIGIN=file://$PWD/origin; make $PWD/plain; rm -rf app; make $PWD/app"
    );
    host.shell(&format!("set -e; {ORIGIN}\ncd ..; {make}"))
        .env("FORMAT", format)
        .env("EXTRA", extra)
        .run()
        .success();
    let plain = host.path("../plain");
    (host, plain)
}

/// Runs `script` in `dir` at a time that depends only on `number`, so that commits get the same ids.
pub fn run_at(host: &TestHost, dir: &Path, script: &str, number: usize) -> crate::support::Output {
    let date = format!("{} +0000", 1_900_000_000 + number);
    let variables = [
        ("GIT_AUTHOR_DATE", &*date),
        ("GIT_COMMITTER_DATE", &date),
        ("GIT_EDITOR", "true"),
    ];
    host.shell(script).dir(dir).envs(variables).run()
}

/// The files alone, since a directory that git empties may stay on the other side.
pub fn files(root: &Path) -> Vec<(PathBuf, u32, String)> {
    let files = contents(root)
        .into_iter()
        .filter(|(_, (mode, _))| *mode != 1);
    files
        .map(|(path, (mode, bytes))| (path, mode, String::from_utf8_lossy(&bytes).into()))
        .collect()
}

fn compare(kind: Kind, script: &[(bool, Pick)]) {
    let (host, plain) = twins(kind);
    let mut session = Session::live(&host, "one");
    let commands = [EDITS, COMMANDS, kind.commands, kind.commands].concat();
    let describe = |dir: &Path| (run_at(&host, dir, STATE, 0).stdout, files(dir));
    let (mut operation, mut is_agents, mut log) = (String::new(), false, String::new());
    for (number, (is_inside, pick)) in script.iter().enumerate() {
        // One that was begun inside comes out only when it ends.
        let side = if *is_inside || is_agents {
            Side::Copy
        } else {
            Side::Host
        };
        let command = pick.command(
            if operation.is_empty() {
                &commands
            } else {
                RESOLUTIONS
            },
            number,
        );
        writeln!(log, "{side:?}: {command}").unwrap();
        let dir = if side == Side::Copy {
            session.tree()
        } else {
            host.workspace().into()
        };
        let (expected, got) = (
            run_at(&host, &plain, &command, number),
            run_at(&host, &dir, &command, number),
        );
        assert_eq!(
            got.status, expected.status,
            "{log}\nplain: {expected}\nsplit: {got}"
        );
        session.settle();
        // Only the number of deletions is in question, and no user is here to answer.
        assert!(
            session.held().iter().all(|it| it.contains("deletion")),
            "{log}{:?}",
            session.held()
        );
        session.approve();

        let now = run_at(&host, &plain, OPERATION, 0).stdout;
        is_agents = !now.is_empty() && (is_agents || (side == Side::Copy && now != operation));
        operation = now;
        let (expected, pending) = (describe(&plain), session.synchroniser.explain_pending());
        assert_eq!(
            describe(&session.tree()),
            expected,
            "inside, after\n{log}{pending:?}"
        );
        if !is_agents {
            assert_eq!(
                describe(host.workspace()),
                expected,
                "outside, after\n{log}{pending:?}"
            );
            assert_eq!(
                run_at(&host, host.workspace(), OPERATION, 0).stdout,
                operation,
                "{log}"
            );
        }
    }
    if kind.extra.contains("lfs") && !is_agents {
        sh(&host, "git lfs fsck --objects");
    }
}

macro_rules! scripts {
    ($($name:ident: $kind:expr, $cases:literal $(, $mark:meta)?;)*) => {$(
        proptest! {
            #![proptest_config(seeded($cases))]
            #[test]
            $(#[$mark])?
            fn $name(script in vec((any::<bool>(), pick()), 4..14)) {
                compare($kind, &script);
            }
        }
    )*};
}

scripts! {
    a_split_script_ends_as_in_one_repository: PLAIN, 10;
    with_crlf: CRLF, 3;
    with_a_submodule: SUBMODULE, 3;
    with_lfs: LFS, 3, ignore = "needs an engine";
    in_a_linked_worktree: WORKTREE, 3;
    in_a_shallow_clone: SHALLOW, 3;
    in_a_sparse_clone: SPARSE, 3;
    in_a_partial_clone: PARTIAL, 3;
    with_sha_256_reftable_and_a_split_index: FORMATS, 3, ignore = "needs an engine";
}
