//! The profiles that `profile new` writes, with the real agents against mock models.

use serde_json::json;

use crate::support::{Model, Proxy, Reply, Server, TestHost};

const KEY: &str = "dummy-endpoint-key";
const VENDOR_KEY: &str = "dummy-vendor-key";

/// Has the new profile answer a prompt, and returns the model that it asked for.
fn converse(host: &TestHost, api: &Server, agent: &str, flags: &str) -> String {
    let new = host.ramekin(["profile", "new", "new", "--use", "--agent", agent]);
    new.args(flags.split(' ')).run().success();
    let headless = match agent {
        "codex" => "exec",
        "opencode" => "run",
        _ => "-p",
    };
    let output = host.ramekin(["--", headless, "Hello"]).run();
    output.success().stdout_has("It works.");
    api.turns().pop().unwrap().model().unwrap_or_default()
}

fn endpoint(agent: &str, path: &str) {
    let proxy = Proxy::start();
    let model = Model::answering("It works.").accepting(|request| {
        request.key() == Some(KEY) && !format!("{request:?}").contains(VENDOR_KEY)
    });
    let api = model.serve(&proxy, &["llm.test"]);
    let vendors = [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
    ];
    let host = TestHost::new().behind(&proxy).env("LLM_KEY", KEY);
    let host = vendors
        .iter()
        .fold(host, |host, name| host.env(name, VENDOR_KEY));
    let flags = format!(
        "--provider endpoint --url https://llm.test{path} --key-variable LLM_KEY --model acme-1"
    );
    assert_eq!(converse(&host, &api, agent, &flags), "acme-1");
}

fn local(agent: &str) {
    let api = Model::answering("It works.").start();
    let flags = format!("--provider local --port {} --model tiny-3b", api.port());
    assert_eq!(converse(&TestHost::new(), &api, agent, &flags), "tiny-3b");
}

fn bedrock(agent: &str) {
    let proxy = Proxy::start();
    let model = Model::answering("It works.").aws_key("AKIADUMMY", KEY);
    let api = model.serve(&proxy, &["bedrock-runtime.us-west-2.amazonaws.com"]);
    let host = TestHost::new().behind(&proxy);
    let credentials =
        format!("[dev]\naws_access_key_id = AKIADUMMY\naws_secret_access_key = {KEY}\n");
    host.write("~/.aws/credentials", credentials);
    let name = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
    let flags = format!("--provider bedrock --aws-profile dev --region us-west-2 --model {name}");
    assert!(converse(&host, &api, agent, &flags).contains("claude-haiku"));
}

fn vertex(agent: &str, model: &str) {
    let proxy = Proxy::start();
    let token = json!({"access_token": KEY, "expires_in": 3600, "token_type": "Bearer"});
    let _login = proxy.https(&["oauth2.googleapis.com"], move |_| Reply::json(&token));
    let api = Model::answering("It works.")
        .key(KEY)
        .serve(&proxy, &["us-east5-aiplatform.googleapis.com"]);
    let host = TestHost::new().behind(&proxy);
    let credentials = json!({"type": "authorized_user", "client_id": "x", "client_secret": "x", "refresh_token": "x"});
    host.write(
        "~/.config/gcloud/application_default_credentials.json",
        credentials.to_string(),
    );
    let flags = format!("--provider vertex --gcp-project shop --region us-east5 --model {model}");
    converse(&host, &api, agent, &flags);
    let path = api.turns().pop().unwrap().path;
    assert!(
        path.contains("/projects/shop/locations/us-east5/"),
        "{path}"
    );
}

macro_rules! works {
    ($($name:ident: $body:expr;)*) => {$(
        #[test]
        #[ignore = "needs an engine"]
        fn $name() {
            $body;
        }
    )*};
}

works! {
    pi_uses_an_endpoint: endpoint("pi", "/v1");
    claude_uses_an_endpoint: endpoint("claude", "");
    codex_uses_an_endpoint: endpoint("codex", "/v1");
    gemini_uses_an_endpoint: endpoint("gemini", "");
    opencode_uses_an_endpoint: endpoint("opencode", "/v1");
    pi_uses_a_local_model: local("pi");
    claude_uses_a_local_model: local("claude");
    codex_uses_a_local_model: local("codex");
    gemini_uses_a_local_model: local("gemini");
    opencode_uses_a_local_model: local("opencode");
    pi_uses_bedrock: bedrock("pi");
    claude_uses_bedrock: bedrock("claude");
    opencode_uses_bedrock: bedrock("opencode");
    pi_uses_vertex: vertex("pi", "gemini-2.5-flash");
    claude_uses_vertex: vertex("claude", "claude-haiku-4-5");
    gemini_uses_vertex: vertex("gemini", "gemini-2.5-flash");
    opencode_uses_vertex: vertex("opencode", "gemini-3.5-flash");
}
