//! pi on Bedrock, through the profile that the manual opens with.

use std::os::unix::fs::MetadataExt;

use super::table::{ANSWER, PI, Scene, converse};
use crate::support::{Model, Proxy, Reply, TestHost};

const PROFILE: &str = r#"
profile "pi-bedrock" {
    agent "pi"
    args "--provider" "amazon-bedrock"
    env {
        AWS_PROFILE
        AWS_REGION "us-west-2"
    }
    mounts { "~/.aws" }
}
"#;

fn scene(signed_by: (&'static str, &'static str)) -> Scene {
    let proxy = Proxy::start();
    let host = TestHost::new()
        .behind(&proxy)
        .user_config(PROFILE)
        .env("AWS_PROFILE", "work");
    host.write(
        "~/.aws/credentials",
        "[work]\naws_access_key_id = AKIAWORK\naws_secret_access_key = work-secret\n",
    );
    let model = Model::answering(ANSWER).after_running("echo made > made.txt");
    let api = model
        .aws_key(signed_by.0, signed_by.1)
        .serve(&proxy, &["bedrock-runtime.us-west-2.amazonaws.com"]);
    Scene { host, proxy, api }
}

#[test]
#[ignore = "needs an engine"]
fn the_profile_works_as_written() {
    let scene = scene(("AKIAWORK", "work-secret"));
    // Neither a key nor a saved default for another provider may draw pi away.
    let host = &scene.host;
    host.write(
        "~/.pi/agent/settings.json",
        r#"{"defaultProvider": "openai", "defaultModel": "gpt-4o"}"#,
    );
    let pi = || {
        host.ramekin(["-p", "pi-bedrock"])
            .env("OPENAI_API_KEY", "sk-other")
    };

    let mut terminal = pi().terminal_sized(40, 120);
    converse(&mut terminal, PI.ready, "first errand");
    terminal.send("\x04").exits_with(0);
    assert_eq!(
        fs_err::metadata(host.path("made.txt")).unwrap().uid(),
        host.user().uid
    );
    assert!(
        scene
            .last_turn()
            .model()
            .unwrap()
            .contains("anthropic.claude")
    );

    let again = pi().args([
        "--",
        "--continue",
        "--model",
        "mock-x",
        "--print",
        "second errand",
    ]);
    again.run().success().stdout_has(ANSWER);
    let turn = scene.last_turn();
    assert_eq!(turn.model().unwrap(), "mock-x");
    assert!(turn.mentions("first errand"));
    assert_eq!(
        scene.proxy.hosts(),
        ["bedrock-runtime.us-west-2.amazonaws.com"]
    );
}

#[test]
#[ignore = "needs an engine"]
fn a_profile_that_assumes_a_role_leaves_the_hosts_files_alone() {
    let scene = scene(("ASIAROLE", "role-secret"));
    let host = &scene.host;
    host.write(
        "~/.aws/config",
        "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/r\nsource_profile = work\n",
    );
    host.write(
        "~/.pi/agent/settings.json",
        r#"{"defaultProvider": "amazon-bedrock", "defaultModel": "mock-saved"}"#,
    );
    let sts = scene.proxy.https(&["sts.us-west-2.amazonaws.com"], |_| {
        Reply::ok(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
             <AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>\
             <SessionToken>token</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>\
             </Credentials></AssumeRoleResult></AssumeRoleResponse>",
        )
    });
    let files = || {
        host.shell("find ~/.aws -type f -exec cksum {} + | sort")
            .run()
            .raw_text()
    };
    let before = files();

    let pi = host
        .ramekin(["-p", "pi-bedrock", "--", "--print", "an errand"])
        .env("AWS_PROFILE", "role");
    pi.run().success().stdout_has(ANSWER);
    assert!(sts.requests()[0].is_signed_by("AKIAWORK", "work-secret"));
    assert_eq!(scene.last_turn().model().unwrap(), "mock-saved");
    assert_eq!(files(), before);
}
