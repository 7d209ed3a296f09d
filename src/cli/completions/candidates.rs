//! What each argument can be completed to.

use std::{any::TypeId, env, ffi::OsStr, path::PathBuf};

use clap::{Arg, Command, CommandFactory};
use clap_complete::engine::{
    ArgValueCompleter, CompletionCandidate, PathCompleter, ValueCompleter,
};

use crate::{
    cli::Cli,
    config::{Config, Family, Paths, syntax::Problems},
    error::Result,
    host::Host,
    mission::Run,
    session::{self, Ended},
    store::Store,
    workspace::{Workspace, copy::sessions},
};

#[derive(Clone, Copy)]
enum Source {
    Profiles,
    Roles,
    Agents,
    Missions,
    MissionRuns,
    Running,
    RunningOrEnded,
    WithWork,
    Directories,
    Files,
}

/// The command line, with its completers. Bash inserts a candidate as it is, so `escape` its spaces.
pub fn command(escape: bool) -> Command {
    with_completers(Cli::command(), &[], escape)
}

fn with_completers(command: Command, path: &[&str], escape: bool) -> Command {
    command
        .mut_args(|arg| match Source::of(path, &arg) {
            Some(source) => arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
                source.complete(typed, escape)
            })),
            None => arg,
        })
        .mut_subcommands(|subcommand| {
            let name = subcommand.get_name().to_owned();
            with_completers(subcommand, &[path, &[&name]].concat(), escape)
        })
}

impl Source {
    /// `path` names the command that `arg` belongs to.
    fn of(path: &[&str], arg: &Arg) -> Option<Self> {
        let is_path = arg.get_value_parser().type_id() == TypeId::of::<PathBuf>();
        Some(match (path, arg.get_id().as_str()) {
            (_, "profile")
            | (["profile", "show" | "use"], "name")
            | (["profile", _], "extends") => Self::Profiles,
            (_, "role") | (["role", "show"], "name") | (["role", _], "extends") => Self::Roles,
            (_, "agent") => Self::Agents,
            (["mission", _], "name") => Self::Missions,
            (["mission", _], "run") => Self::MissionRuns,
            (["diff" | "apply" | "discard" | "undo"], "session") => Self::WithWork,
            (["logs"], "session") => Self::RunningOrEnded,
            (_, "session") => Self::Running,
            (_, "dir" | "directory") => Self::Directories,
            _ if is_path => Self::Files,
            _ => return None,
        })
    }

    fn complete(self, typed: &OsStr, escape: bool) -> Vec<CompletionCandidate> {
        let typed = typed.to_string_lossy().replace("\\ ", " ");
        let names = self.names(&typed).unwrap_or_default().into_iter();
        names
            .filter(|name| name.strip_prefix(&typed).is_some_and(is_plain))
            .map(|name| {
                if escape {
                    name.replace(' ', "\\ ")
                } else {
                    name
                }
            })
            .map(CompletionCandidate::new)
            .collect()
    }

    fn names(self, typed: &str) -> Result<Vec<String>> {
        let host = host()?;
        let store = Store::open(&host)?;
        let root = || Workspace::locate(&host, None).map(|workspace| workspace.root);
        let config = || {
            let paths = Paths {
                home: host.home.clone(),
                workspace: root()?,
            };
            Result::<_>::Ok(Config::load(&host, &paths, true, &mut Problems::default()))
        };
        let paths = |completer: PathCompleter| {
            let found = completer.complete(typed.as_ref()).into_iter();
            // Hidden ones only once a dot is typed.
            let shown = found.filter(|path| {
                !path.is_hide_set()
                    || typed
                        .rsplit('/')
                        .next()
                        .is_some_and(|name| name.starts_with('.'))
            });
            shown
                .filter_map(|path| Some(path.get_value().to_str()?.to_owned()))
                .collect()
        };
        let running = || Result::<_>::Ok(session::running(&store)?.into_iter());
        Ok(match self {
            Self::Profiles => owned(config()?.names(Family::Profile)),
            Self::Roles => owned(config()?.names(Family::Role)),
            Self::Agents => owned(config()?.agent_names()),
            Self::Missions => owned(config()?.missions().into_keys()),
            Self::MissionRuns => Run::all(&store, &root()?)?
                .into_iter()
                .map(|run| run.id)
                .collect(),
            Self::Running => running()?.map(|session| session.id).collect(),
            Self::RunningOrEnded => {
                let ended = Ended::all(&store)?.into_iter().map(|ended| ended.session);
                running()?.chain(ended).map(|session| session.id).collect()
            }
            Self::WithWork => {
                let found = sessions::find(&host, &store, Some(typed))?;
                found.into_iter().map(|session| session.id).collect()
            }
            Self::Directories => paths(PathCompleter::dir()),
            Self::Files => paths(PathCompleter::any()),
        })
    }
}

/// The host, in the directory that a `-C` on the line names.
fn host() -> Result<Host> {
    let mut host = Host::current()?;
    if let Some(directory) = env::args_os().skip_while(|word| word != "-C").nth(1) {
        host.current_dir.push(directory);
    }
    Ok(host)
}

fn owned<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

/// Names come from the repository too, and the user is about to run the line that they land in. No
/// quoting is right in every shell and position, so one that would need any is not offered.
fn is_plain(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_alphanumeric() || " -_.+/@,".contains(character))
}
