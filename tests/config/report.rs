use serde_json::json;

use super::{find, plan};
use crate::support::TestHost;

const BEDROCK: &str = r#"profile "pi-bedrock" {
    agent "pi"
    args "--provider" "amazon-bedrock"

    env { AWS_PROFILE; AWS_REGION "us-west-2" }
    mounts { "~/.aws" }
}"#;

#[test]
fn the_text_gives_each_value_with_its_place_its_ancestor_and_what_it_overrode() {
    let host = TestHost::new()
        .user_config(
            r#"agent "helper" { command "helper" "--say" "a b" }
               profile "base" { env { EDITOR "vi"; NPM_TOKEN }; mounts { "~/data" target="/data" } }
               profile "work" { extends "base"; agent "helper"; description "For work" }
               profile "work"
               network "none"; image "dev:3"; limits memory="2g""#,
        )
        .project_config("env { EDITOR \"nano\" }\ncache { target }\nsudo #true")
        .env("NPM_TOKEN", "hunter2");
    host.mkdir("~/data");
    host.write(".env", "");
    let output = host.ramekin(["config", "-r", "reviewer", "--", "-v"]).run();
    insta::assert_snapshot!(output.success().stdout, @r"
    Session
      profile    work                           selected: ~/.config/ramekin/config.kdl:4, overrides built-in
                 For work
      extends    base
      agent      helper
      role       reviewer                       command line
      workspace  [WORKSPACE]
      files      live                           built-in

    Command
      helper --say 'a b' -v

    Image
      dev:3                                     ~/.config/ramekin/config.kdl:5

    Environment
      EDITOR=nano                               .ramekin/config.kdl:1, overrides ~/.config/ramekin/config.kdl:2 (base)
      NPM_TOKEN (the host's)                    ~/.config/ramekin/config.kdl:2 (base)
      GIT_CONFIG_SYSTEM=/run/ramekin/gitconfig  built-in

    Mounts
      read-only  ./                             built-in (reviewer)
      hidden     ./.env                         built-in
      cache      ./target                       .ramekin/config.kdl:2
      read-only  /data ← ~/data                 ~/.config/ramekin/config.kdl:2 (base)

    Network
      mode       none                           ~/.config/ramekin/config.kdl:5

    Container
      memory     2.0 GiB                        ~/.config/ramekin/config.kdl:5
      pids       4096                           built-in
      sudo       on                             .ramekin/config.kdl:3
      ssh-agent  off                            built-in

    Awaiting approval (run `ramekin trust`)
      be root in the container                  .ramekin/config.kdl:3
    ");
}

#[test]
fn the_json_has_the_documented_shape() {
    let host = TestHost::new().user_config(BEDROCK);
    host.mkdir("~/.aws");
    let plan = plan(&host, &["-p", "pi-bedrock"]);
    assert_eq!(
        (&plan["profile"]["agent"], &plan["workspace"]),
        (&json!("pi"), &json!("[WORKSPACE]"))
    );
    let origin = json!({
        "layer": "profile", "file": "[HOME]/.config/ramekin/config.kdl", "line": 5,
        "definition": "pi-bedrock", "in_project": false,
    });
    assert_eq!(
        *find(&plan["env"], "name", "AWS_PROFILE"),
        json!({ "name": "AWS_PROFILE", "value": null, "origin": origin, "overrides": [] })
    );
    let mount = find(&plan["mounts"], "target", "/root/.aws");
    assert_eq!(
        (&mount["source"], &mount["writable"]),
        (&json!("[HOME]/.aws"), &json!(false))
    );
}

#[test]
fn no_form_prints_a_host_value_runs_a_command_needs_docker_or_writes() {
    let host = TestHost::new()
        .user_config(r#"env { PLAIN }; secrets { TOKEN "a.test"; OTHER "b.test" command="touch ran" }; cache { target }"#)
        .env("PLAIN", "hunter2")
        .env("TOKEN", "hunter2")
        .env("ANTHROPIC_API_KEY", "hunter2");
    host.write_script("../bin/docker", "touch ran; exit 1");
    let files = || host.shell("find .. | sort").run().stdout;
    let before = files();
    for form in [&[][..], &["--json"], &["--compose"]] {
        host.ramekin(["config"])
            .args(form)
            .run()
            .success()
            .stdout_has("TOKEN")
            .lacks("hunter2");
    }
    assert_eq!(files(), before);
}

#[test]
fn a_secret_is_shown_with_its_source_and_hosts() {
    let host =
        TestHost::new().user_config(r#"secrets { TOKEN "a.test" "b.test" command="op read x" }"#);
    host.ramekin(["config"])
        .run()
        .stdout_has("TOKEN, from the host command `op read x`")
        .stdout_has("to a.test b.test");
    assert_eq!(
        find(&plan(&host, &[])["secrets"], "name", "TOKEN")["hosts"],
        json!(["a.test", "b.test"])
    );
}

#[test]
fn dir_names_the_workspace() {
    let host = TestHost::new();
    host.write("../other/.ramekin/config.kdl", r#"env { A "1" }"#);
    let plan = plan(&host, &["../other"]);
    assert_eq!(plan["workspace"], "[ROOT]/other");
    assert_eq!(find(&plan["env"], "name", "A")["value"], "1");
}

#[test]
fn a_rule_is_shown_as_overruled_exactly_when_the_gateway_would_refuse_it() {
    let host = TestHost::new()
        .user_config(r#"network { allow "git.test:22" "o1.ingest.sentry.io"; deny "git.test" }"#);
    host.ramekin(["config"])
        .run()
        .stdout_has("overruled  git.test:22")
        .stdout_has("allow      o1.ingest.sentry.io");
}
