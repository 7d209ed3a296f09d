//! A session on a terminal feels local.

use crate::support::{Signal, TestHost, docker, key};

/// What a full-screen agent does to a terminal, and fails to undo when it is killed.
const FULL_SCREEN: &str = r"stty raw; printf '\033[?1049h\033[?25l\033[?2004h\033[?1000hready'";

#[test]
#[ignore = "needs an engine"]
fn the_size_is_right_from_the_first_instruction_and_follows_the_window() {
    let host = TestHost::new().stand_in();
    let script = "echo first $(stty size); while sleep 0.1; do stty size; done";
    let mut terminal = host.session(script).terminal_sized(200, 97);
    terminal
        .wait_for("first 200 97")
        .resize(150, 120)
        .wait_for("150 120");
}

#[test]
#[ignore = "needs an engine"]
fn an_agent_that_exits_at_once_loses_no_output() {
    let host = TestHost::new().stand_in();
    for _ in 0..3 {
        let mut terminal = host.session("printf 'first and last'").terminal();
        terminal
            .exits_with(0)
            .wait_for("first and last")
            .assert_restored();
    }
}

#[test]
#[ignore = "needs an engine"]
fn colour_settings_come_in_and_colours_go_out() {
    let host = TestHost::new().stand_in();
    let mut terminal = host
        .session(r#"printf '\033[H\033[2J\033[38;2;1;2;3m%s é日' "$TERM $COLORTERM""#)
        .env("TERM", "tmux-256color")
        .env("COLORTERM", "truecolor")
        .terminal();
    terminal.wait_for("tmux-256color truecolor é日");
    assert_eq!(
        terminal.cells().cell(0, 0).unwrap().fgcolor(),
        vt100::Color::Rgb(1, 2, 3)
    );
}

#[test]
#[ignore = "needs an engine"]
fn a_terminal_that_the_image_does_not_know_becomes_xterm() {
    let host = TestHost::new().stand_in();
    let session = host
        .session("echo $TERM $(tput colors)")
        .env("TERM", "xterm-unheard-of");
    session.terminal().wait_for("xterm-256color 256");
}

#[test]
#[ignore = "needs an engine"]
fn each_control_key_reaches_the_agent_on_the_first_press() {
    let host = TestHost::new().stand_in();
    let script =
        r"stty raw -echo; echo ready; while :; do printf '<%s>' $(head -c 1 | od -An -tx1); done";
    let mut terminal = host.session(script).terminal();
    terminal.wait_for("ready");
    for key in [
        key::CTRL_P,
        key::CTRL_Q,
        key::CTRL_C,
        key::CTRL_Z,
        key::CTRL_D,
        key::ESCAPE,
        key::ENTER,
    ] {
        terminal
            .send(key)
            .wait_for(&format!("<{}>", hex::encode(key)));
    }
}

#[test]
#[ignore = "needs an engine"]
fn ctrl_c_is_the_agents_to_handle() {
    let host = TestHost::new().stand_in();
    let script = "trap 'echo caught; exit 7' INT; echo ready; while :; do sleep 0.1; done";
    let mut terminal = host.session(script).terminal();
    terminal
        .wait_for("ready")
        .send(key::CTRL_C)
        .wait_for("caught")
        .exits_with(7);
}

#[test]
#[ignore = "needs an engine"]
fn a_long_paste_arrives_whole() {
    let host = TestHost::new().stand_in();
    let paste = "pasted é\r".repeat(20_000);
    let script = format!(
        "stty raw -echo; echo ready; head -c {} > paste",
        paste.len()
    );
    host.session(&script)
        .terminal()
        .wait_for("ready")
        .send(&paste)
        .exits_with(0);
    assert!(host.read("paste") == paste);
}

#[test]
#[ignore = "needs an engine"]
fn a_pipe_on_either_side_means_no_terminal_inside() {
    let host = TestHost::new().stand_in();
    host.shell("echo piped | ramekin -- -c '[ -t 1 ] || tr a-z A-Z'")
        .terminal()
        .wait_for("PIPED")
        .exits_with(0);
    host.shell("ramekin -- -c '[ -t 0 ] || echo plain' > ~/out")
        .terminal()
        .exits_with(0);
    assert_eq!(host.read("~/out"), "plain\n");
}

#[test]
#[ignore = "needs an engine"]
fn the_terminal_is_restored_when_the_agent_is_killed() {
    let host = TestHost::new().stand_in();
    let mut terminal = host
        .session(&format!("{FULL_SCREEN}; kill -KILL $$"))
        .terminal();
    terminal.exits_with(137).assert_restored();
}

#[test]
#[ignore = "needs an engine"]
fn the_terminal_is_restored_when_ramekin_is_told_to_stop() {
    let host = TestHost::new().stand_in();
    let mut terminal = host
        .session(&format!("{FULL_SCREEN}; sleep 600"))
        .terminal();
    assert!(terminal.wait_for("ready").is_raw());
    terminal.signal(Signal::TERM);
    terminal.exits_with(143).assert_restored();
}

#[test]
#[ignore = "needs an engine"]
fn the_terminal_is_restored_when_the_container_is_removed_under_it() {
    let host = TestHost::new().stand_in();
    let mut terminal = host
        .session(&format!("{FULL_SCREEN}; sleep 600"))
        .terminal();
    terminal.wait_for("ready");
    docker(["rm", "--force", &host.wait_for_container()]);
    assert_ne!(terminal.wait(), 0);
    terminal.assert_restored();
}
