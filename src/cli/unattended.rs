//! What `ask` and `mission` share: their options, the order of their checks, and showing an answer.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use super::{Context, LaunchOptions, launch, output, trust};
use crate::{
    ask::{Input, Stdin},
    error::{Error, Kind, Result},
    plan::{Request, Resolver},
    text::printable_lines,
};

#[derive(clap::Args, Clone, Copy)]
pub struct StdinOptions {
    /// Do not read stdin
    #[arg(short = 'n', long)]
    no_stdin: bool,
    /// Wait for stdin to end, even if it is silent and no pipeline feeds it
    #[arg(long, conflicts_with = "no_stdin")]
    wait_stdin: bool,
}

impl StdinOptions {
    /// `typed` with stdin appended, or stdin alone for `-` or nothing. `usage` shows how to give one.
    pub fn read(self, typed: Option<&str>, timeout: Timeout, usage: &str) -> Result<Input> {
        let stdin = match typed {
            _ if self.no_stdin => Stdin::Ignore,
            _ if self.wait_stdin => Stdin::Wait,
            Some("-") => Stdin::Wait,
            None if !io::stdin().is_terminal() => Stdin::Wait,
            _ => Stdin::IfFed,
        };
        let typed = typed.filter(|typed| *typed != "-").unwrap_or_default();
        let input = Input::read(typed, stdin, timeout.0, &launch::notify)?;
        if input.text.trim().is_empty() {
            return Err(Kind::Usage
                .error("there is nothing to give the agent")
                .hint(format!("pipe some text in, or pass it: {usage}")));
        }
        Ok(input)
    }
}

/// What `-r auto` goes by: the typed words if there are any, since those of a diff or a log mislead.
pub fn gist(typed: Option<&str>, whole: &str) -> String {
    typed.filter(|typed| *typed != "-").unwrap_or(whole).into()
}

#[derive(Clone, Copy)]
pub struct Timeout(pub Option<Duration>);

impl std::str::FromStr for Timeout {
    type Err = &'static str;

    /// A bare number is seconds, and zero is no limit.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let limit = (text.parse().map(Duration::from_secs))
            .or_else(|_| humantime::parse_duration(text))
            .map_err(|_| "write it like `90s`, `10m` or `1h30m`, or `0` for no limit")?;
        Ok(Self((!limit.is_zero()).then_some(limit)))
    }
}

/// The launch options from before and after the command's name. Nobody would get a detached answer.
pub fn launch_options(context: &Context, options: LaunchOptions) -> Result<LaunchOptions> {
    let options = options.or(context.launch);
    if options.detach {
        return Err(Kind::Usage
            .error("`-d` is for sessions that you attach to, and this one has no terminal")
            .hint("put the command in the background yourself: `ramekin ... > answer.txt &`"));
    }
    Ok(options)
}

/// Puts approval before a fault in the profile or the role: a project that nobody has approved may
/// be what caused it.
pub fn approval_first(context: &Context, trust: bool, error: Error) -> Error {
    let is_choice = matches!(
        error.kind,
        Kind::ProfileNotFound | Kind::ProfileIneligible | Kind::RoleNotFound | Kind::NoMatch
    );
    let refusal = || {
        let resolver = Resolver::load(&context.host, &context.store, None, None).ok()?;
        let usual = resolver
            .resolve(&Request::default())
            .map(|draft| draft.grants);
        let grants = usual.or_else(|_| resolver.all_grants()).ok()?;
        trust::require_grants(context, resolver.workspace(), grants).err()
    };
    (is_choice && !trust)
        .then(refusal)
        .flatten()
        .unwrap_or(error)
}

/// Writes an answer to stdout: escaped for a terminal, and as it is for a program.
pub fn print_answer(answer: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    if stdout.is_terminal() {
        return output::print(for_terminal(answer));
    }
    stdout.write_all(answer)?;
    Ok(stdout.flush()?)
}

pub fn for_terminal(answer: &[u8]) -> String {
    let text = String::from_utf8_lossy(answer).replace("\r\n", "\n");
    printable_lines(text.trim_end_matches('\n')) + "\n"
}
