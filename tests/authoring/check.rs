use super::CONFIG;
use crate::support::TestHost;

fn problem_lines(host: &TestHost) -> Vec<u64> {
    let report = host.ramekin(["check", "--json"]).run().code(1).json();
    assert_eq!(report["error"]["kind"], "check-failed");
    let problems = report["problems"].as_array().unwrap().iter();
    problems
        .map(|problem| problem["line"].as_u64().unwrap_or(0))
        .collect()
}

#[test]
fn the_built_ins_pass_from_any_directory() {
    let host = TestHost::new();
    for directory in [host.workspace(), &host.home()] {
        let output = host.ramekin(["check"]).dir(directory).run();
        output.success().stderr_is("");
    }
}

#[test]
fn five_different_mistakes_are_all_reported() {
    let host = TestHost::new().user_config(
        r#"mount { "~/data" }
profile "a" { extends "gone" }
role "r" { directives "no-new-dep" }
profile "b" { agent "cluade" }
env { GREETING 'hello' }
"#,
    );
    assert_eq!(problem_lines(&host), [1, 2, 3, 4, 5]);
    let output = host.ramekin(["check"]).run();
    output
        .code(1)
        .stderr_has("did you mean `claude`?")
        .stderr_has("found 5 problems");
}

#[test]
fn an_inherited_mistake_is_reported_once() {
    let host = TestHost::new().user_config(
        r#"profile "base" {
    role "reviwer"
    mounts { "~/one"
             "~/two" }
}
profile "a" { extends "base"; agent "pi" }
profile "b" { extends "a" }
profile "off" { agent "pi"; disabled #true; mounts { "~/elsewhere" } }
profile "b"
"#,
    );
    assert_eq!(problem_lines(&host), [2, 3, 4]);
}

#[test]
fn agents_missions_selections_and_whole_plans_are_checked() {
    let host = TestHost::new()
        .user_config(
            r#"agent "helper" { comand "x" }
mission "m" { step "one" profile="nobody" role="nothing" }
profile "leaky" { agent "pi"; network "open"; secrets { TOKEN "a.test" } }"#,
        )
        .project_config(r#"profile "gone""#);
    let output = host.ramekin(["check"]).run();
    for message in [
        "`comand`",
        "no profile `nobody`",
        "no role `nothing`",
        "filtered network",
        "no profile `gone`",
        "found 5 problems",
    ] {
        output.code(1).stderr_has(message);
    }
}

#[test]
fn fix_shows_and_makes_only_the_mechanical_repairs() {
    let host = TestHost::new();
    let before = "\u{feff}// mine\r\nsudo true // why\r\n\r\n\tenv A='b'\r\nprofile \"a\" { extends \"gone\" }\r\n";
    let real = host.write("~/dotfiles/ramekin.kdl", before);
    host.symlink(&real, CONFIG);
    host.ramekin(["check"])
        .run()
        .code(1)
        .stderr_has("check --fix");
    assert_eq!(host.read(&real), before);

    let output = host.ramekin(["check", "--fix"]).run();
    output
        .code(1)
        .stdout_has("-sudo true // why\n")
        .stdout_has("+sudo #true // why\n");
    output.stderr_has("found 1 problem");
    let after = before
        .replace("true", "#true")
        .replace("A='b'", r#"{ A "b" }"#);
    assert_eq!(host.read(&real), after);
    assert!(host.path(CONFIG).is_symlink());
    host.ramekin(["check", "--fix"]).run().stdout_is("");
}
