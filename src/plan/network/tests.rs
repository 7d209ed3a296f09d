use super::*;
use crate::{
    config::{Secret, SecretSource},
    plan::{Mount, MountKind, Variable},
};

fn origin(layer: Layer) -> Origin {
    Origin {
        layer,
        in_project: layer == Layer::Project,
        ..Origin::default()
    }
}

#[derive(Default)]
struct Case {
    plan: Plan,
    host: Host,
}

impl Case {
    fn env(mut self, layer: Layer, name: &str, value: Option<&str>) -> Self {
        let variable = Variable {
            name: name.into(),
            value: value.map(String::from),
        };
        self.plan.env.push(Setting::new(variable, origin(layer)));
        self
    }

    fn secret(mut self, layer: Layer, name: &str) -> Self {
        let secret = Secret::new(name, vec!["api.test".parse().unwrap()], None).unwrap();
        self.plan.secrets.push(Setting::new(secret, origin(layer)));
        self
    }

    fn mode(mut self, mode: NetworkMode) -> Self {
        self.plan.network.mode.value = mode;
        self
    }

    fn on_host(mut self, name: &str, value: &str) -> Self {
        self.host.env.insert(name.into(), value.into());
        self
    }

    fn complete(mut self) -> Result<Plan> {
        let home = tempfile::tempdir().unwrap();
        let config = "[default]\nregion = eu-west-1\r\n[profile work]\noutput = json\nregion=eu-north-1 # near\n";
        crate::store::write_atomic(&home.path().join(".aws/config"), config)?;
        self.host.home = home.path().into();
        complete(&mut self.plan, &self.host, &Store::open(&self.host)?)?;
        Ok(self.plan)
    }
}

fn allows(plan: &Plan, host: &str) -> bool {
    let endpoint = Endpoint::parse(host, Some(443)).unwrap();
    plan.network
        .allow
        .iter()
        .any(|rule| rule.value.matches(&endpoint))
}

fn value(plan: &Plan, name: &str) -> Option<String> {
    variables::find(plan, name)?.value.value.clone()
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
    for (layer, trusted) in [(Layer::User, true), (Layer::Project, false)] {
        let case = Case::default()
            .secret(Layer::BuiltIn, "ANTHROPIC_API_KEY")
            .secret(Layer::BuiltIn, "OPENAI_API_KEY");
        let plan = case
            .env(
                layer,
                "ANTHROPIC_BASE_URL",
                Some("https://llm.test:8443/v1"),
            )
            .complete()
            .unwrap();
        assert_eq!(allows(&plan, "llm.test:8443"), trusted);
        assert_eq!(plan.secrets[0].value.hosts.len(), 1 + usize::from(trusted));
        assert_eq!(plan.secrets[1].value.hosts.len(), 1);
    }
}

#[test]
fn an_aws_profile_allows_bedrock_and_its_logins_only() {
    let plan = Case::default()
        .env(Layer::Profile, "AWS_PROFILE", None)
        .complete()
        .unwrap();
    for service in ["bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso"] {
        assert!(allows(&plan, &format!("{service}.us-west-2.amazonaws.com")));
    }
    assert!(!allows(&plan, "s3.us-west-2.amazonaws.com"));
    let plan = Case::default()
        .env(Layer::Project, "AWS_PROFILE", Some("x"))
        .complete()
        .unwrap();
    assert!(!allows(&plan, "sts.amazonaws.com"));
}

#[test]
fn the_aws_secret_takes_the_users_profile_and_its_region() {
    let case = |layer| {
        Case::default()
            .secret(Layer::User, "aws")
            .env(layer, "AWS_PROFILE", Some("work"))
    };
    let plan = case(Layer::User).complete().unwrap();
    assert_eq!(
        plan.secrets[0].value.source,
        SecretSource::Aws {
            profile: Some("work".into())
        }
    );
    assert_eq!(
        (
            value(&plan, "AWS_REGION").as_deref(),
            value(&plan, "AWS_PROFILE")
        ),
        (Some("eu-north-1"), None)
    );
    assert!(!allows(&plan, "sts.amazonaws.com"));
    assert_eq!(
        case(Layer::Project).complete().unwrap_err().kind,
        Kind::ConfigInvalid
    );
}

#[test]
fn a_secret_and_a_variable_of_one_name_merge_by_layer() {
    let plan = Case::default()
        .secret(Layer::BuiltIn, "A_KEY")
        .env(Layer::User, "A_KEY", None)
        .complete()
        .unwrap();
    assert!(plan.secrets.is_empty() && plan.notes[0].contains("secrets { A_KEY"));
    let plan = Case::default()
        .secret(Layer::User, "A_KEY")
        .env(Layer::User, "A_KEY", None)
        .complete()
        .unwrap();
    assert_eq!(value(&plan, "A_KEY"), Some(placeholder("A_KEY")));
}

#[test]
fn without_the_filter_a_secret_never_becomes_the_real_value() {
    let case = |layer, mode| Case::default().secret(layer, "KEY").mode(mode).complete();
    assert!(
        case(Layer::User, NetworkMode::Open)
            .unwrap_err()
            .message
            .contains("needs the filtered network")
    );
    for (layer, mode) in [
        (Layer::BuiltIn, NetworkMode::Open),
        (Layer::User, NetworkMode::None),
    ] {
        let plan = case(layer, mode).unwrap();
        assert!(
            plan.env.is_empty()
                && plan.secrets.is_empty()
                && plan.warnings[0].starts_with("KEY is left out")
        );
    }
}

#[test]
fn the_keys_that_an_open_network_leaves_out_share_one_line() {
    let case = Case::default()
        .secret(Layer::BuiltIn, "A")
        .secret(Layer::BuiltIn, "B");
    let plan = case.mode(NetworkMode::Open).complete().unwrap();
    assert!(matches!(&plan.warnings[..], [line] if line.starts_with("A, B are left out")));
}

#[test]
fn an_open_network_reaches_a_proxy_on_the_hosts_loopback() {
    let plan = Case::default()
        .mode(NetworkMode::Open)
        .on_host("https_proxy", "http://127.0.0.1:3128")
        .complete()
        .unwrap();
    assert_eq!(plan.network.host_ports, [Setting::built_in(3128)]);
    assert_eq!(
        variables::find(&plan, "https_proxy").unwrap().value.value,
        None
    );
}

#[test]
fn the_images_registries_are_allowed_without_their_logins() {
    let mut plan = Case::default().complete().unwrap();
    let registries = [
        "https://me:pw@mirror.test:8443/npm/",
        "http://localhost:4873/",
        "cdrom:x",
    ]
    .map(String::from)
    .into();
    let before = plan.network.allow.len();
    learn(
        &mut plan,
        &ImageFacts {
            registries,
            ..ImageFacts::default()
        },
    );
    assert_eq!(
        plan.network.allow[before..],
        [Setting::built_in("mirror.test:8443".parse().unwrap())]
    );
}

#[test]
fn only_a_host_mount_of_aws_config_allows_its_hosts() {
    for kind in [MountKind::Host, MountKind::Cache, MountKind::Mask] {
        let mut case = Case::default();
        let mount = Mount {
            kind,
            source: "/x".into(),
            target: "/root/.aws/x".into(),
            writable: false,
            directory: true,
        };
        case.plan.mounts.push(Setting::built_in(mount));
        assert_eq!(
            allows(&case.complete().unwrap(), "sts.amazonaws.com"),
            kind == MountKind::Host
        );
    }
}
