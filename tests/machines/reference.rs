//! docs/commands.md is made from the same text as `--help`.

use std::{env, fmt::Write};

use clap::{Arg, Command, CommandFactory, builder::PossibleValue};
use ramekin::cli::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const REMEDY: &str = "RAMEKIN_WRITE_DOCS=1 cargo test reference";

fn row(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    let short = short.map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut help = arg
        .get_help()
        .unwrap_or_else(|| panic!("{arg} has no help"))
        .to_string();
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let values: Vec<_> = values.iter().map(PossibleValue::get_name).collect();
        if !values.is_empty() {
            write!(help, " [one of: {}]", values.join(", ")).unwrap();
        }
        for default in arg.get_default_values() {
            write!(help, " [default: {}]", default.display()).unwrap();
        }
    }
    format!("| `{short}{arg}` | {} |\n", help.replace('|', "\\|"))
}

fn describe(command: &mut Command, page: &mut String, is_root: bool) {
    let usage = command.render_usage().to_string();
    let usage: Vec<_> = usage
        .trim_start_matches("Usage:")
        .lines()
        .map(str::trim)
        .collect();
    let name = command.get_bin_name().unwrap_or("ramekin");
    let about = command.get_long_about().or(command.get_about());
    let about = about.unwrap_or_else(|| panic!("`{name}` has no help"));
    write!(
        page,
        "\n## {name}\n\n{about}\n\n```\n{}\n```\n",
        usage.join("\n")
    )
    .unwrap();

    let is_own = |arg: &&Arg| {
        !arg.is_hide_set() && (is_root || !arg.is_global_set()) && arg.get_id() != "help"
    };
    let rows: String = command.get_arguments().filter(is_own).map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    for subcommand in command.get_subcommands_mut() {
        if !subcommand.is_hide_set() && subcommand.get_name() != "help" {
            describe(subcommand, page, false);
        }
    }
}

#[test]
fn the_command_reference_matches_the_program() {
    let mut page = format!(
        "# Commands\n\n<!-- Made from the help text by `{REMEDY}`. -->\n\n`-p`, `-r`, `-C` and `--json` work before or after any command.\n"
    );
    let mut command = Cli::command();
    command.build();
    describe(&mut command, &mut page, true);
    if env::var_os("RAMEKIN_WRITE_DOCS").is_some() {
        fs_err::write(PAGE, &page).unwrap();
    }
    assert!(
        fs_err::read_to_string(PAGE).unwrap() == page,
        "docs/commands.md is stale: run `{REMEDY}`"
    );
}
