use super::*;
use crate::{
    config::SecretSource,
    plan::{Request, fixture::Machine},
};

fn allows(plan: &Plan, host: &str) -> bool {
    let endpoint = Endpoint::parse(host, Some(443)).unwrap();
    plan.network
        .allow
        .iter()
        .any(|rule| rule.value.matches(&endpoint))
}

fn with_config(kdl: &str) -> Machine {
    Machine::new().user_config(kdl)
}

#[test]
fn every_built_in_rule_parses_and_none_allows_a_suffix() {
    let allowed = [
        &GITHUB[..],
        &aws::MODEL_HOSTS,
        &aws::LOGIN_HOSTS,
        &[aws::CONTROL_HOST],
    ]
    .concat();
    assert_eq!(patterns(&allowed).count(), allowed.len());
    assert_eq!(patterns(&TELEMETRY).count(), TELEMETRY.len());
    assert!(!allowed.concat().contains('*'));
}

#[test]
fn the_users_base_url_is_allowed_and_gets_the_key_but_a_projects_is_not() {
    let kdl = r#"env { ANTHROPIC_BASE_URL "https://llm.test:8443/v1" }"#;
    for (machine, trusted) in [
        (with_config(kdl), true),
        (Machine::new().project_config(kdl), false),
    ] {
        let plan = machine
            .var("ANTHROPIC_API_KEY", "k")
            .var("OPENAI_API_KEY", "k")
            .launch();
        assert_eq!(allows(&plan, "llm.test:8443"), trusted);
        assert_eq!(plan.secrets[0].value.hosts.len(), 1 + usize::from(trusted));
        assert_eq!(plan.secrets[1].value.hosts.len(), 1);
    }
}

#[test]
fn an_aws_profile_allows_bedrock_and_its_logins_only() {
    let plan = with_config("env { AWS_PROFILE }").launch();
    for service in ["bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso"] {
        assert!(allows(&plan, &format!("{service}.us-west-2.amazonaws.com")));
    }
    assert!(!allows(&plan, "s3.us-west-2.amazonaws.com"));
    let plan = Machine::new()
        .project_config(r#"env { AWS_PROFILE "x" }"#)
        .launch();
    assert!(!allows(&plan, "sts.amazonaws.com"));
}

#[test]
fn the_aws_secret_takes_the_users_profile_and_its_region() {
    let config = "[default]\nregion = eu-west-1\r\n[profile work]\noutput = json\nregion=eu-north-1 # near\n";
    let machine =
        with_config(r#"secrets { aws }; env { AWS_PROFILE "work" }"#).file(".aws/config", config);
    let plan = machine.launch();
    assert_eq!(
        plan.secrets[0].value.source,
        SecretSource::Aws {
            profile: Some("work".into())
        }
    );
    assert_eq!(plan.env.stated("AWS_REGION"), Some("eu-north-1"));
    assert!(!plan.env.has("AWS_PROFILE") && !allows(&plan, "sts.amazonaws.com"));
    let machine = machine.project_config(r#"env { AWS_PROFILE "work" }"#);
    let error = machine.draft(&Request::default()).unwrap_err();
    assert!(error.message.contains("the project sets AWS_PROFILE"));
}

#[test]
fn a_secret_and_a_variable_of_one_name_merge_by_layer() {
    let secret = r#"secrets { A_KEY "api.test" }"#;
    let plan = with_config(secret).project_config("env { A_KEY }").launch();
    assert!(plan.secrets.is_empty() && plan.notes[0].contains("secrets { A_KEY"));
    let plan = with_config(&format!("{secret}; env {{ A_KEY }}")).launch();
    assert_eq!(plan.env.stated("A_KEY"), Some(&*placeholder("A_KEY")));
}

#[test]
fn without_the_filter_a_secret_never_becomes_the_real_value() {
    let key = "OPENAI_API_KEY";
    let stated = |mode| {
        with_config(&format!(
            r#"network "{mode}"; secrets {{ {key} "api.test" }}; env {{ {key} }}"#
        ))
    };
    let error = stated("open").draft(&Request::default()).unwrap_err();
    assert!(error.message.contains("needs the filtered network"));
    for machine in [with_config(r#"network "open""#), stated("none")] {
        let plan = machine.var(key, "k").launch();
        assert!(!plan.env.has(key) && plan.secrets.is_empty());
        assert!(plan.warnings[0].starts_with("OPENAI_API_KEY is left out"));
    }
}

#[test]
fn the_keys_that_an_open_network_leaves_out_share_one_line() {
    let machine = with_config(r#"network "open""#);
    let plan = machine
        .var("ANTHROPIC_API_KEY", "k")
        .var("OPENAI_API_KEY", "k")
        .launch();
    let start = "ANTHROPIC_API_KEY, OPENAI_API_KEY are left out";
    assert!(matches!(&plan.warnings[..], [line] if line.starts_with(start)));
}

#[test]
fn an_open_network_reaches_a_proxy_on_the_hosts_loopback() {
    let plan = with_config(r#"network "open""#)
        .var("https_proxy", "http://127.0.0.1:3128")
        .launch();
    assert_eq!(plan.network.host_ports, [Setting::built_in(3128)]);
    assert_eq!(plan.env.get("https_proxy").unwrap().value.value, None);
}

#[test]
fn the_images_registries_are_allowed_without_their_logins() {
    let draft = Machine::new().draft(&Request::default()).unwrap();
    let registries = [
        "https://me:pw@mirror.test:8443/npm/",
        "http://localhost:4873/",
        "cdrom:x",
    ];
    let image = ImageFacts {
        registries: registries.map(String::from).into(),
        ..ImageFacts::default()
    };
    let before = draft.network.allow.len();
    assert_eq!(
        draft.finish(&image, &[]).network.allow[before..],
        [Setting::built_in("mirror.test:8443".parse().unwrap())]
    );
}

#[test]
fn only_a_host_mount_of_aws_config_allows_its_hosts() {
    for (kdl, allowed) in [
        (r#"mounts { "~/.aws/x" }"#, true),
        (r#"cache { x "~/.aws/x" }"#, false),
        (r#"mounts { "/dev/null" target="~/.aws/x" }"#, false),
    ] {
        let plan = with_config(kdl).file(".aws/x", "").launch();
        assert_eq!(allows(&plan, "sts.amazonaws.com"), allowed, "{kdl}");
    }
}
