//! Random file operations on both sides, with dropped events, races, and a kill at any step.
//!
//! Every line that is written is unique, so it can be told at the end what became of each.

use std::{
    collections::BTreeSet,
    io,
    os::unix::fs::PermissionsExt,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use proptest::{collection::vec, prelude::*, sample::select};
use ramekin::workspace::copy::{
    Journal, Pace, RelPath, Side, Sides, Status, Synchroniser, WorkspaceCopy,
    apply::Options,
    tree::{Change, File, Stat, Tree},
    undo::Undo,
};

use super::{
    contents, prepared_here,
    session::{Session, original},
};
use crate::support::{TestHost, seeded};

const START: &str = "mkdir -p d/e build; printf '*.key\\nbuild/\\n' > .gitignore
for file in a b d/f d/e/g; do for n in 1 2 3 4 5 6 7; do echo \"user-$file-$n;\"; done > $file; done
ln -s a l; git add .; git commit -qm Files; echo 'user-untracked;' > u
for file in .env d/.env.local x.key d/e/y.key build/o; do echo \"secret-$file;\" > $file; done";

const CROSSING: &[&str] = &[
    "a", "A", "b", "d", "d/f", "d/e", "d/e/g", "l", "n", "n/m", "n/m/o", "u",
];
const KEPT_OUT: &[&str] = &[
    ".env",
    "d/.env.local",
    "x.key",
    "d/e/y.key",
    "n/z.key",
    "build/o",
    "a~",
];

/// What the agent tries as an ignore file.
const IGNORES: &[&str] = &["", "*.key\n", "*.key\n!x.key\n!y.key\nbuild/\n", "!*\n"];

#[derive(Clone, Debug)]
enum Operation {
    Write(&'static str),
    /// Replaces one line, in place or by renaming as editors do.
    Edit(&'static str, usize, bool),
    Remove(&'static str),
    Rename(&'static str, &'static str),
    Chmod(&'static str, u32),
    Link(&'static str, &'static str),
    MakeDirectory(&'static str),
    Ignore(&'static str, &'static str),
}

#[derive(Clone, Debug)]
enum Step {
    /// With whether its event arrives.
    Act(Side, Operation, bool),
    Round,
    /// The operation happens just before this call to either tree.
    Race(usize, Side, Operation),
    /// ramekin dies just before this change to either tree, and another session starts.
    Kill(usize),
}

fn operation() -> impl Strategy<Value = Operation> {
    let path = || select(CROSSING);
    prop_oneof![
        3 => path().prop_map(Operation::Write),
        1 => select(KEPT_OUT).prop_map(Operation::Write),
        6 => (select(&["a", "b", "d/f", "d/e/g"][..]), 0..7usize, any::<bool>()).prop_map(|(path, line, renames)| Operation::Edit(path, line, renames)),
        2 => path().prop_map(Operation::Remove),
        2 => (path(), path()).prop_map(|(from, to)| Operation::Rename(from, to)),
        1 => (path(), select(&[0o600, 0o644, 0o755][..])).prop_map(|(path, mode)| Operation::Chmod(path, mode)),
        1 => (path(), select(&["a", "d", ".env", "../.env"][..])).prop_map(|(path, to)| Operation::Link(path, to)),
        1 => path().prop_map(Operation::MakeDirectory),
        1 => (select(&[".gitignore", "d/.gitignore"][..]), select(IGNORES)).prop_map(|(path, text)| Operation::Ignore(path, text)),
    ]
}

fn steps(sides: &'static [Side]) -> impl Strategy<Value = Vec<Step>> {
    let side = move || select(sides);
    let step = prop_oneof![
        10 => (side(), operation(), prop::bool::weighted(0.8)).prop_map(|(side, it, is_told)| Step::Act(side, it, is_told)),
        3 => Just(Step::Round),
        3 => (0..90usize, side(), operation()).prop_map(|(at, side, it)| Step::Race(at, side, it)),
        1 => (0..14usize).prop_map(Step::Kill),
    ];
    vec(step, 1..30)
}

/// Both sides, and what is known about the lines in them.
#[derive(Default)]
struct World {
    roots: Sides<PathBuf>,
    written: usize,
    /// The user's lines that the user has not removed.
    users: BTreeSet<String>,
    /// The lines that the agent has seen and removed.
    removed_by_agent: BTreeSet<String>,
    race: Option<(usize, Side, Operation)>,
    kill: Option<usize>,
    is_dead: bool,
}

/// Every line below `root`, but for git's.
fn lines(root: &Path) -> BTreeSet<String> {
    let files = contents(root)
        .into_values()
        .map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned());
    files
        .flat_map(|text| text.lines().map(String::from).collect::<Vec<_>>())
        .filter(|it| it.ends_with(';'))
        .collect()
}

impl World {
    /// One that the ones before it have made impossible does nothing.
    fn act(&mut self, side: Side, operation: &Operation) -> Vec<PathBuf> {
        let root = self.roots[side].clone();
        let touched: Vec<_> = match *operation {
            Operation::Rename(from, to) => vec![from, to],
            Operation::Write(path)
            | Operation::Edit(path, ..)
            | Operation::Remove(path)
            | Operation::Chmod(path, _)
            | Operation::Link(path, _)
            | Operation::MakeDirectory(path)
            | Operation::Ignore(path, _) => vec![path],
        };
        let paths: Vec<_> = touched.iter().map(|path| root.join(path)).collect();
        // Through a symlink, an operation would mean one on another path.
        let is_indirect = paths
            .iter()
            .any(|path| path.ancestors().skip(1).any(Path::is_symlink));
        if is_indirect || (side == Side::Host && matches!(operation, Operation::Ignore(..))) {
            return Vec::new();
        }
        let affected = |paths: &[PathBuf]| {
            let own = paths.iter().filter(|it| !it.is_symlink());
            let texts = own.flat_map(|it| match fs_err::read_to_string(it) {
                Ok(text) => text.lines().map(String::from).collect(),
                Err(_) if it.is_dir() => lines(it),
                Err(_) => BTreeSet::new(),
            });
            texts.collect::<BTreeSet<_>>()
        };
        let before = affected(&paths);
        let _ = self.perform(side, operation, &paths);
        let after = affected(&paths);
        match (side, operation) {
            (Side::Host, _) => {
                self.users
                    .retain(|line| after.contains(line) || !before.contains(line));
                self.users.extend(&after - &before);
            }
            // Its new name may be one that the user's file wins.
            (Side::Copy, Operation::Rename(..)) => self.removed_by_agent.extend(before),
            (Side::Copy, _) => self.removed_by_agent.extend(&before - &after),
        }
        paths
    }

    fn perform(&mut self, side: Side, operation: &Operation, paths: &[PathBuf]) -> io::Result<()> {
        let path = &paths[0];
        let mut line = |kind: &str| {
            self.written += 1;
            format!("{kind}-{};\n", self.written)
        };
        let who = if side == Side::Host { "user" } else { "agent" };
        let clear = || fs_err::remove_file(path).or_else(|_| fs_err::remove_dir_all(path));
        let is_file = path.is_file() && !path.is_symlink();
        match operation {
            Operation::Write(name) => {
                let kind = if side == Side::Host && KEPT_OUT.contains(name) {
                    "secret"
                } else {
                    who
                };
                if !is_file {
                    let _ = clear();
                }
                fs_err::create_dir_all(path.parent().unwrap())?;
                fs_err::write(path, (0..7).map(|_| line(kind)).collect::<String>())
            }
            Operation::Edit(_, at, renames) if is_file => {
                let text = fs_err::read_to_string(path)?;
                let edited = text
                    .split_inclusive('\n')
                    .enumerate()
                    .map(|(index, old)| if index == *at { line(who) } else { old.into() });
                let edited: String = edited.collect();
                if *renames {
                    fs_err::remove_file(path)?;
                }
                fs_err::write(path, edited)
            }
            Operation::Chmod(_, mode) if is_file => {
                fs_err::set_permissions(path, PermissionsExt::from_mode(*mode))
            }
            Operation::Edit(..) | Operation::Chmod(..) => Ok(()),
            Operation::Remove(_) => clear(),
            Operation::Rename(..) => fs_err::rename(path, &paths[1]),
            Operation::Link(_, to) => {
                let _ = clear();
                fs_err::os::unix::fs::symlink(to, path)
            }
            Operation::MakeDirectory(_) => fs_err::create_dir_all(path),
            Operation::Ignore(_, text) => fs_err::write(path, text),
        }
    }
}

/// A tree in which the world's race or kill happens.
struct Faulty(Arc<dyn Tree>, Arc<Mutex<World>>);

impl Faulty {
    fn before(&self, is_change: bool) -> io::Result<&dyn Tree> {
        let mut world = self.1.lock().unwrap();
        if let Some((_, side, operation)) = world
            .race
            .take_if(|(left, ..)| left.checked_sub(1).map(|it| *left = it).is_none())
        {
            world.act(side, &operation);
        }
        world.is_dead |= is_change
            && world
                .kill
                .take_if(|left| left.checked_sub(1).map(|it| *left = it).is_none())
                .is_some();
        if !world.is_dead {
            return Ok(&*self.0);
        }
        drop(world);
        if std::thread::panicking() {
            return Err(io::Error::other("killed"));
        }
        panic::resume_unwind(Box::new("killed"))
    }
}

impl Tree for Faulty {
    fn list(&self, dir: &RelPath) -> io::Result<Vec<(Vec<u8>, Stat)>> {
        self.before(false)?.list(dir)
    }

    fn stat(&self, path: &RelPath) -> io::Result<Option<Stat>> {
        self.before(false)?.stat(path)
    }

    fn open(&self, path: &RelPath) -> io::Result<File> {
        self.before(false)?.open(path)
    }

    fn read_link(&self, path: &RelPath) -> io::Result<Vec<u8>> {
        self.before(false)?.read_link(path)
    }

    fn create(&self, path: &RelPath, mode: u32, overwrite: bool) -> io::Result<File> {
        self.before(true)?.create(path, mode, overwrite)
    }

    fn change(&self, path: &RelPath, change: Change<'_>) -> io::Result<()> {
        self.before(true)?.change(path, change)
    }
}

fn start<'a>(host: &'a TestHost, id: &str, world: &Arc<Mutex<World>>) -> Session<'a> {
    let mut session = Session::live(host, id);
    let synchroniser = &mut session.synchroniser;
    synchroniser.tree = Arc::new(Faulty(synchroniser.tree.clone(), world.clone()));
    synchroniser.original.tree =
        Arc::new(Faulty(synchroniser.original.tree.clone(), world.clone()));
    let mut world = world.lock().unwrap();
    world.roots = Sides {
        host: host.workspace().into(),
        copy: session.tree(),
    };
    (world.kill, world.is_dead) = (None, false);
    session
}

/// Plays `steps` and checks the outcome. Returns the user's lines that should still exist.
fn play(host: &TestHost, steps: &[Step]) -> BTreeSet<String> {
    let world = Arc::new(Mutex::new(World {
        users: lines(host.workspace()),
        ..World::default()
    }));
    let mut session = start(host, "0", &world);
    for (number, step) in steps.iter().enumerate() {
        match step.clone() {
            Step::Act(side, operation, is_told) => {
                let paths = world.lock().unwrap().act(side, &operation);
                paths
                    .iter()
                    .filter(|_| is_told)
                    .for_each(|path| session.synchroniser.hint(path, true));
                continue;
            }
            Step::Round => {}
            Step::Race(at, side, operation) => {
                world.lock().unwrap().race = Some((at, side, operation));
            }
            Step::Kill(at) => world.lock().unwrap().kill = Some(at),
        }
        // An error only puts the work off until the next round.
        let round = panic::catch_unwind(AssertUnwindSafe(|| {
            session.synchroniser.round(Pace::Now).is_ok()
        }));
        let mut now = world.lock().unwrap();
        (now.race, now.kill) = (None, None);
        let is_dead = now.is_dead;
        drop(now);
        assert_eq!(round.is_err(), is_dead, "ramekin panicked");
        assert_no_secret(&session.tree());
        if is_dead {
            drop(session);
            let before = contents(host.workspace());
            session = start(host, &(number + 1).to_string(), &world);
            assert_eq!(
                contents(host.workspace()),
                before,
                "a launch changed the workspace"
            );
            apply_waiting(host);
            session.synchroniser.look_everywhere();
        }
    }

    session.settle();
    let (ours, theirs) = (crossing(host.workspace()), crossing(&session.tree()));
    assert_no_secret(&session.tree());
    let told = session.end();
    let only_one_has = ours.symmetric_difference(&theirs);
    // The agent's file cannot replace a directory with the user's kept-out files, nor the reverse.
    let is_named = |path: &Path| {
        path.ancestors()
            .any(|it| told.contains(&format!("{} did not cross", it.display())))
    };
    let unexplained: Vec<_> = only_one_has.filter(|(path, _)| !is_named(path)).collect();
    assert!(
        unexplained.is_empty(),
        "the sides differ: {unexplained:?}\n{told}"
    );

    let world = world.lock().unwrap();
    let (on_host, in_store) = (
        lines(host.workspace()),
        lines(&original(host).storage.contents()),
    );
    for line in &world.users {
        let is_recoverable = world.removed_by_agent.contains(line) && in_store.contains(line);
        assert!(
            on_host.contains(line) || is_recoverable,
            "the user's {line} is lost"
        );
    }
    world.users.clone()
}

fn apply_waiting(host: &TestHost) {
    let original = original(host);
    for copy in WorkspaceCopy::all(&original.storage)
        .0
        .into_iter()
        .filter(|it| it.record.status == Status::Waiting)
    {
        // A conflict changes nothing.
        let _ = Synchroniser::open(original.clone(), copy)
            .unwrap()
            .apply(&Options::default());
    }
}

fn assert_no_secret(tree: &Path) {
    let leaked: Vec<_> = lines(tree)
        .into_iter()
        .filter(|it| it.starts_with("secret"))
        .collect();
    assert!(leaked.is_empty(), "{leaked:?} got in");
}

/// The files and symlinks that should be the same on both sides.
fn crossing(root: &Path) -> BTreeSet<(PathBuf, (u32, String))> {
    let is_crossing = |path: &Path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        !path.starts_with("build")
            && KEPT_OUT
                .iter()
                .all(|it| Path::new(it).file_name().unwrap() != name)
    };
    let files = contents(root)
        .into_iter()
        .filter(|(path, (mode, _))| *mode != 1 && is_crossing(path));
    files
        .map(|(path, (mode, bytes))| (path, (mode, String::from_utf8(bytes).unwrap())))
        .collect()
}

/// Undoes every session, the latest first. Returns whether all of it could be.
fn undo_all(host: &TestHost) -> bool {
    let original = original(host);
    let mut sessions: Vec<_> = Journal::list(&original.storage)
        .into_iter()
        .map(|(id, _)| id.parse::<usize>().unwrap())
        .collect();
    sessions.sort_unstable();
    sessions.into_iter().rev().all(|id| {
        let mut undo = Undo::plan(&original, &id.to_string(), &[]).unwrap();
        undo.perform(&original, &format!("undo-{id}")).unwrap();
        println!("left of session {id}: {:?}", undo.left);
        undo.left.is_empty()
    })
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_sides_converge_and_nothing_of_the_users_is_lost_or_leaked(steps in steps(&Side::BOTH)) {
        let host = prepared_here(START);
        play(&host, &steps);
    }

    #[test]
    fn undo_restores_the_start(steps in steps(&[Side::Copy])) {
        let host = prepared_here(START);
        let start = contents(host.workspace());
        play(&host, &steps);
        prop_assert!(undo_all(&host));
        prop_assert_eq!(contents(host.workspace()), start);
    }
}
