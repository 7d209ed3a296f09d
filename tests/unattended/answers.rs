//! What `ask` prints, and where it works.

use serde_json::json;

use super::echoing;
use crate::support::{Signal, TestHost, wait_until};

fn store_contents(host: &TestHost) -> Vec<std::path::PathBuf> {
    let entries = walkdir::WalkDir::new(host.store()).sort_by_file_name();
    let paths = entries
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    paths.collect()
}

fn wait_for_teardown(host: &TestHost) {
    wait_until("the supervisor is done", || host.processes().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn an_answer_is_exact_in_a_pipe_and_escaped_on_a_terminal() {
    let host = TestHost::new().stand_in();
    let ask = || host.ramekin(["ask", r"printf 'a\033[2J\377b'; printf 'w\033c' >&2"]);
    let output = ask().run();
    assert_eq!(output.success().raw_stdout, b"a\x1b[2J\xffb");
    output.stderr_has(r"w\u{1b}c");
    ask().terminal().wait_for(r"a\u{1b}[2J").exits_with(0);
}

#[test]
#[ignore = "needs an engine"]
fn json_names_who_answered_in_the_role_that_auto_chose() {
    let host = echoing();
    let output = host
        .ramekin(["ask", "--json", "-r", "auto", "Review this"])
        .stdin("fix it")
        .run();
    let mut result = output
        .success()
        .stderr_has("chose the role `reviewer`")
        .json();
    assert!(result["duration_ms"].take().is_u64());
    assert_eq!(
        result,
        json!({"answer": "Review this\n\nfix it", "profile": "echo", "agent": "echo",
            "role": "reviewer", "exit_code": 0, "duration_ms": null})
    );
}

#[test]
#[ignore = "needs an engine"]
fn twenty_at_once_each_get_their_own_answer() {
    let host = echoing();
    let asks = (0..20).map(|n| host.ramekin(["ask", "-n", &format!("prompt {n}")]).spawn());
    for (n, ask) in asks.collect::<Vec<_>>().into_iter().enumerate() {
        ask.wait().success().stdout_is(&format!("prompt {n}"));
    }
    host.wait_for_no_containers();
}

#[test]
#[ignore = "needs an engine"]
fn an_isolated_answer_leaves_its_work_in_a_copy() {
    let host = TestHost::new().stand_in();
    let output = host
        .ramekin(["ask", "--isolate", "touch made; echo done"])
        .run();
    output
        .success()
        .stdout_is("done\n")
        .stderr_has("ramekin apply");
    assert!(!host.exists("made"));
    host.ramekin(["apply"]).run().success();
    assert!(host.exists("made"));
}

#[test]
#[ignore = "needs an engine"]
fn no_workspace_is_empty_has_no_project_layer_and_leaves_nothing() {
    let host = TestHost::new()
        .stand_in()
        .user_config(r#"cache { kept "~/kept"; }"#);
    let host = host.project_config(r#"sudo #true; env { FROM_PROJECT "1"; }"#);
    let script = format!(
        "ls; touch made ~/kept/x; echo ${{FROM_PROJECT-unset}}; [ ! -e {} ]",
        host.workspace().display()
    );
    let ask = |dir| {
        let ask = host.ramekin(["ask", "--no-workspace", &script]).dir(dir);
        ask.run().success().stdout_is("unset\n").stderr_is("");
        wait_for_teardown(&host);
        store_contents(&host)
    };
    assert_eq!(ask(host.path(".")), ask(host.home()));
}

#[test]
#[ignore = "needs an engine"]
fn the_next_run_removes_the_empty_directory_of_a_killed_one() {
    let host = TestHost::new().stand_in();
    let made = || {
        store_contents(&host)
            .iter()
            .any(|path| path.ends_with("made"))
    };
    let ask = host
        .ramekin(["ask", "-n", "--no-workspace", "touch made; sleep 600"])
        .spawn();
    wait_until("the agent runs", made);
    ask.signal(Signal::KILL);
    wait_for_teardown(&host);
    host.ramekin(["ask", "--no-workspace", "true"])
        .run()
        .success();
    assert!(!made());
}

#[test]
#[ignore = "needs an engine"]
fn what_a_run_without_a_workspace_proposed_is_kept_until_it_is_reviewed() {
    let host = TestHost::new().user_config(
        r#"agent "helper" { command "sh"; headless "-s"; directory "~/.helper" { config "*.md"; }; }
        profile "helper""#,
    );
    let ask = |script| host.ramekin(["ask", "--no-workspace", script]).run();
    let proposed = ask("touch made; echo lesson > ~/.ramekin/outbox/NOTES.md");
    let advice = proposed.success().stderr.rsplit('`').nth(1).unwrap();
    let command = advice.replace("[HOME]", host.home().to_str().unwrap());
    ask("true").success().stderr_is("");
    host.shell(&command).run().success().stdout_has("+lesson");

    let apply = command.replace("outbox diff", "outbox apply --yes");
    host.shell(&apply).run().success();
    assert_eq!(host.read("~/.helper/NOTES.md"), "lesson\n");
    ask("true").success();
    assert!(
        !store_contents(&host)
            .iter()
            .any(|path| path.ends_with("empty"))
    );
}
