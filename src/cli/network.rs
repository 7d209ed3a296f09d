use bytesize::ByteSize;
use jiff::tz::TimeZone;

use super::{Context, output};
use crate::{
    error::Result,
    gateway::{Entry, Log},
    workspace::Workspace,
};

/// See what sessions did on the network
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List this workspace's connections, with each one's verdict, rule and bytes
    Log {
        /// Show only the session whose id starts with this
        session: Option<String>,
        /// Show only the latest COUNT connections
        #[arg(short = 'n', long, value_name = "COUNT")]
        last: Option<usize>,
    },
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let Command::Log { session, last } = args.command;
    let workspace = Workspace::find(&context.host, None)?;
    let mut entries = Log::read(&context.store, &workspace.root)?;
    entries.retain(|entry| {
        entry
            .session
            .starts_with(session.as_deref().unwrap_or_default())
    });
    let entries = &entries[entries.len().saturating_sub(last.unwrap_or(usize::MAX))..];
    if context.json {
        output::print_json(&entries)?;
    } else if entries.is_empty() {
        output::note(match session {
            Some(session) => format!("no connections are logged for `{session}` in this workspace"),
            None => "no connections are logged for this workspace".into(),
        });
    } else {
        let zone = TimeZone::system();
        let rows: Vec<_> = entries.iter().map(|entry| row(entry, &zone)).collect();
        let headings = [
            "TIME", "SESSION", "HOST", "VERDICT", "RULE", "SENT", "RECEIVED",
        ];
        output::print(output::table(headings, &rows))?;
    }
    Ok(0)
}

fn row(entry: &Entry, zone: &TimeZone) -> [String; 7] {
    let size =
        |bytes: Option<u64>| bytes.map_or_else(|| "-".into(), |bytes| ByteSize(bytes).to_string());
    [
        zone.to_datetime(entry.time)
            .strftime("%b %d %H:%M:%S")
            .to_string(),
        entry.session.clone(),
        format!("{}:{}", entry.host, entry.port),
        entry.verdict.to_string(),
        entry.rule.clone().unwrap_or_else(|| "-".into()),
        size(entry.sent),
        size(entry.received),
    ]
}
