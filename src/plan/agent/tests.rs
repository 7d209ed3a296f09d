use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;

struct Machine {
    _directory: TempDir,
    host: Host,
    plan: Plan,
}

impl Machine {
    fn new(agent: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let home = fs_err::canonicalize(directory.path()).unwrap().join("home");
        let mut plan = Plan {
            agent: Agent::built_in(agent).unwrap(),
            ..Plan::default()
        };
        plan.workspace.root = home.join("app");
        plan.workspace.start = home.join("app");
        Self {
            _directory: directory,
            host: Host {
                home,
                ..Host::default()
            },
            plan,
        }
    }

    fn path(&self, path: &str) -> PathBuf {
        let path = self.host.home.join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// `HOME/` in `text` stands for the home directory.
    fn file(self, path: &str, text: &str) -> Self {
        let text = text.replace("HOME/", &format!("{}/", self.host.home.display()));
        fs_err::write(self.path(path), text).unwrap();
        self
    }

    fn link(self, path: &str, to: &str) -> Self {
        let to = to.replace("HOME", self.host.home.to_str().unwrap());
        fs_err::os::unix::fs::symlink(to, self.path(path)).unwrap();
        self
    }

    fn var(mut self, name: &str, value: &str) -> Self {
        self.host.env.insert(name.into(), value.into());
        self
    }

    fn resolve(&self, profile: &str, action: &Action) -> Plan {
        let mut plan = self.plan.clone();
        let store = Store::open(&self.host).unwrap();
        complete(&mut plan, &self.host, &store, &words(profile), action).unwrap();
        let models = r#"{"amazon-bedrock": "pis-choice"}"#;
        let facts = ImageFacts {
            answers: [("default-models".into(), models.into())].into(),
            ..ImageFacts::default()
        };
        learn(&mut plan, &facts).unwrap();
        plan
    }

    fn launch(&self) -> Plan {
        self.resolve("", &Action::default())
    }

    fn command(&self, profile: &str, run: &str) -> String {
        self.resolve(profile, &Action::Agent(words(run)))
            .command
            .join(" ")
    }

    /// Each mount of `kind` as `TARGET <- SOURCE`, with `~` for the host's home.
    fn mounts(&self, kind: MountKind) -> Vec<String> {
        let mounts = self.launch().mounts.into_iter().map(|mount| mount.value);
        let show = |path: &Path| self.host.abbreviate(path);
        let mut mounts: Vec<_> = mounts
            .filter(|mount| mount.kind == kind)
            .map(
                |Mount {
                     source,
                     target,
                     writable,
                     ..
                 }| {
                    let arrow = if writable { "<->" } else { "<-" };
                    format!("{} {arrow} {}", show(&target), show(&source))
                },
            )
            .collect();
        mounts.sort();
        mounts
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

#[test]
fn the_command_is_agent_prompt_profile_args_and_run_args() {
    assert_eq!(
        Machine::new("pi").command("--thinking low", "--thinking high"),
        "pi --append-system-prompt /run/ramekin/prompt.md --approve --thinking low --thinking high"
    );
}

#[test]
fn a_subcommand_gets_no_flags() {
    let pi = Machine::new("pi");
    assert_eq!(
        pi.command("--provider amazon-bedrock", "install x"),
        "pi install x"
    );
    assert!(pi.command("", "-p install").contains(PROMPT_FILE));
}

#[test]
fn a_run_flag_displaces_one_that_may_not_repeat() {
    let codex = Machine::new("codex");
    for run in ["--model b", "--model=b", "-m b", "-mb"] {
        assert_eq!(
            codex.command("-m a --search", &format!("--yolo {run}")),
            format!("codex --search --yolo {run}")
        );
    }
    assert_eq!(
        codex.command("-m a", "-s read-only -- -m"),
        "codex -m a -s read-only -- -m"
    );
    assert!(
        !Machine::new("gemini")
            .command("", "--approval-mode plan")
            .contains("--yolo")
    );
}

#[test]
fn a_provider_without_a_model_gets_one_of_its_own() {
    let bedrock = "--provider amazon-bedrock";
    let saved = |provider: &str| {
        let settings = format!(r#"{{"defaultProvider": "{provider}", "defaultModel": "mine"}}"#);
        Machine::new("pi").file(".pi/agent/settings.json", &settings)
    };
    assert!(
        Machine::new("pi")
            .command(bedrock, "")
            .contains("--model pis-choice")
    );
    assert!(
        saved("amazon-bedrock")
            .command(bedrock, "")
            .contains("--model mine")
    );
    assert!(
        saved("openai")
            .command(bedrock, "")
            .contains("--model pis-choice")
    );
    assert_eq!(
        saved("openai")
            .command(bedrock, "--model x")
            .matches("--model")
            .count(),
        1
    );
    assert!(
        !saved("openai")
            .command("--provider unknown", "")
            .contains("--model")
    );

    let listed = r#"{"providers": {"local": {"models": [{"id": "first"}, {"id": "second"}]}}}"#;
    let local = Machine::new("pi").file(".pi/agent/models.json", listed);
    assert!(
        local
            .command(bedrock, "--provider local")
            .contains("--model first")
    );
}

#[test]
fn the_prompt_adds_to_the_users_own() {
    let pi = Machine::new("pi").file(".pi/agent/APPEND_SYSTEM.md", "mine");
    let both = format!("/root/.pi/agent/APPEND_SYSTEM.md --append-system-prompt {PROMPT_FILE}");
    assert!(pi.command("", "").contains(&both));

    let command = Machine::new("claude").command(
        "--append-system-prompt-file f",
        "--append-system-prompt mine",
    );
    assert!(command.contains("--append-system-prompt-file f"));
    assert!(command.contains("--append-system-prompt mine\n\n# Your environment"));
}

#[test]
fn a_shell_has_the_agents_mounts_and_variables() {
    let plan = Machine::new("claude").resolve("--model a", &Action::Command(words("sh")));
    assert_eq!(plan.command, ["sh"]);
    assert!(variable(&plan, "CLAUDE_CONFIG_DIR").is_some());
    assert!(
        plan.mounts
            .iter()
            .any(|mount| mount.value.target == Path::new("/root/.claude"))
    );
}

#[test]
fn only_config_that_exists_is_mounted() {
    let claude = Machine::new("claude")
        .file(".claude/settings.json", "{}")
        .file(".claude/.credentials.json", "{}")
        .file(".claude/projects/a.jsonl", "")
        .link(".claude/skills", "nowhere");
    assert_eq!(
        claude.mounts(MountKind::AgentConfig),
        ["/root/.claude/settings.json <- ~/.claude/settings.json"]
    );
}

#[test]
fn config_is_found_where_the_hosts_variable_puts_it() {
    let gemini = Machine::new("gemini")
        .file("g/.gemini/GEMINI.md", "")
        .var("GEMINI_CLI_HOME", "~/g");
    assert_eq!(
        gemini.mounts(MountKind::AgentConfig),
        ["/root/.gemini/GEMINI.md <- ~/g/.gemini/GEMINI.md"]
    );
}

#[test]
fn nested_links_resolve_where_the_container_looks_for_them() {
    let claude = Machine::new("claude")
        .file("dotfiles/a/SKILL.md", "")
        .file("dotfiles/b/SKILL.md", "")
        .link(".claude/skills/a", "HOME/dotfiles/a")
        .link(".claude/skills/b", "../../dotfiles/b")
        .link(".claude/skills/same", "a")
        .link("dotfiles/a/loop", "HOME/dotfiles/a");
    assert_eq!(
        claude.mounts(MountKind::AgentConfig),
        [
            "/root/.claude/skills <- ~/.claude/skills",
            "/root/dotfiles/b <- ~/dotfiles/b",
            "~/dotfiles/a <- ~/dotfiles/a",
        ]
    );
}

#[test]
fn links_to_all_of_a_directory_share_a_mount_and_show_no_more() {
    let machine = ["a", "b"]
        .iter()
        .fold(Machine::new("claude"), |machine, name| {
            machine
                .file(&format!("dotfiles/skills/{name}/SKILL.md"), "")
                .link(
                    &format!(".claude/skills/{name}"),
                    &format!("../../dotfiles/skills/{name}"),
                )
        });
    let entry = "/root/.claude/skills <- ~/.claude/skills";
    assert_eq!(
        machine.mounts(MountKind::AgentConfig),
        [entry, "/root/dotfiles/skills <- ~/dotfiles/skills"]
    );
    assert_eq!(
        machine
            .file("dotfiles/skills/private.txt", "")
            .mounts(MountKind::AgentConfig),
        [
            entry,
            "/root/dotfiles/skills/a <- ~/dotfiles/skills/a",
            "/root/dotfiles/skills/b <- ~/dotfiles/skills/b"
        ]
    );
}

#[test]
fn no_link_brings_in_the_home_directory_logins_or_transcripts() {
    for to in [
        "HOME",
        "HOME/..",
        "/",
        "/etc/passwd",
        "HOME/.ssh/id",
        "HOME/.claude",
        "HOME/.claude.json",
        "HOME/.claude/.credentials.json",
        "HOME/.claude/projects",
        "HOME/.codex/auth.json",
        "HOME/.local",
        "HOME/dotfiles",
    ] {
        let claude = Machine::new("claude")
            .file(".ssh/id", "")
            .file(".claude.json", "")
            .file(".claude/.credentials.json", "")
            .file(".claude/projects/a.jsonl", "")
            .file(".local/share/ramekin/format", "1")
            .file("dotfiles/codex/auth.json", "")
            .link(".codex", "dotfiles/codex")
            .link(".claude/commands", to)
            .link(".claude/skills/x", to);
        assert_eq!(
            claude.mounts(MountKind::AgentConfig),
            ["/root/.claude/skills <- ~/.claude/skills"],
            "{to}"
        );
        assert_eq!(claude.launch().notes.len(), 2, "{to}");
    }
}

#[test]
fn only_paths_under_named_keys_are_mounted() {
    let settings = r#"{
        "permissions": {"additionalDirectories": ["HOME/work"], "deny": ["HOME/work/deny.sh"]},
        "statusLine": {"command": "~/.claude/status"},
        "hooks": {"Stop": [{"hooks": [{"command": "/bin/sh 'HOME/my bin/stop.sh' >> HOME/work/log"}]}]}
    }"#;
    let index = r#"{"plugins": {"a@m": [{"installPath": "HOME/.claude/plugins/a"}], "b@m": [{"installPath": "HOME/.claude/plugins/b"}]}}"#;
    let claude = Machine::new("claude")
        .file(".claude/settings.json", settings)
        .file(".claude/plugins/installed_plugins.json", index)
        .file(".claude/status", "")
        .file("my bin/stop.sh", "")
        .file("work/deny.sh", "")
        .file("work/log", "");
    fs_err::set_permissions(
        claude.path(".claude/status"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    assert_eq!(
        claude.mounts(MountKind::AgentConfig),
        [
            "/root/.claude/plugins <- ~/.claude/plugins",
            "/root/.claude/settings.json <- ~/.claude/settings.json",
            "/root/.claude/status <- ~/.claude/status",
            "~/.claude/plugins <- ~/.claude/plugins",
            "~/my bin/stop.sh <- ~/my bin/stop.sh",
        ]
    );
}

#[test]
fn config_that_lives_in_the_workspace_is_read_only_there_too() {
    let claude = Machine::new("claude")
        .file("app/claude/settings.json", "{}")
        .link(".claude/settings.json", "HOME/app/claude/settings.json");
    assert_eq!(
        claude.mounts(MountKind::Protection),
        [
            "~/app/claude <-> ~/app/claude",
            "~/app/claude/settings.json <- ~/app/claude/settings.json"
        ]
    );
}

#[test]
fn a_key_is_a_secret_only_when_the_host_has_it_and_follows_the_users_url() {
    let secrets = |machine: &Machine| -> Vec<String> {
        let secrets = machine
            .launch()
            .secrets
            .into_iter()
            .map(|secret| secret.value);
        secrets
            .map(|secret| format!("{} {}", secret.name, secret.hosts[0]))
            .collect()
    };
    assert!(secrets(&Machine::new("pi")).is_empty());
    let pi = Machine::new("pi").var("OPENAI_API_KEY", "k");
    assert_eq!(secrets(&pi), ["OPENAI_API_KEY api.openai.com"]);
    let models = r#"{"providers": {"openai": {"baseUrl": "https://llm.example.com/v1"}}}"#;
    assert_eq!(
        secrets(&pi.file(".pi/agent/models.json", models)),
        ["OPENAI_API_KEY llm.example.com"]
    );
}

#[test]
fn an_endpoint_in_the_shell_comes_along_only_for_an_agent_that_reads_it() {
    for (agent, forwarded) in [("claude", true), ("opencode", true), ("pi", false)] {
        let plan = Machine::new(agent)
            .var("ANTHROPIC_BASE_URL", "https://llm.test")
            .launch();
        assert_eq!(variable(&plan, "ANTHROPIC_BASE_URL").is_some(), forwarded);
    }
}

#[test]
fn a_login_in_an_endpoint_is_not_handed_over_unasked() {
    let mut claude = Machine::new("claude").var("ANTHROPIC_BASE_URL", "https://me:pw@llm.test");
    let error = forward_endpoints(&mut claude.plan, &claude.host).unwrap_err();
    assert!(error.message.contains("holds a login") && !error.message.contains("pw"));
}

#[test]
fn a_skill_that_an_absolute_link_finds_in_the_workspace_is_read_only() {
    let mut claude = Machine::new("claude")
        .file("app/skill/SKILL.md", "")
        .link(".claude/skills/mine", "HOME/app/skill");
    let root = claude.plan.workspace.root.clone();
    claude.plan.mounts.push(Setting::built_in(Mount {
        kind: MountKind::Workspace,
        source: root.clone(),
        target: root,
        writable: true,
        directory: true,
    }));
    assert_eq!(
        claude.mounts(MountKind::Protection),
        ["~/app/skill <- ~/app/skill"]
    );
}

#[test]
fn a_link_in_a_cloned_skill_or_the_workspace_brings_nothing_from_outside_it() {
    let claude = Machine::new("claude")
        .file("Documents/taxes", "")
        .file("clone/.git/HEAD", "")
        .file(".claude/skills/.git/HEAD", "")
        .link("clone/docs/more", "HOME/Documents")
        .link("app/more", "HOME/Documents")
        .link(".claude/skills/cloned", "../../clone")
        .link(".claude/skills/mine", "../../app");
    assert_eq!(
        claude.mounts(MountKind::AgentConfig),
        [
            "/root/.claude/skills <- ~/.claude/skills",
            "/root/app <- ~/app",
            "/root/clone <- ~/clone"
        ]
    );
    assert!(claude.launch().notes[0].contains("leads out of its repository"));
}

#[test]
fn opencodes_own_service_is_off_until_the_user_chooses_it() {
    let disabled = |plan: Plan| variable(&plan, "OPENCODE_CONFIG_CONTENT")?.value.clone();
    let settings = |text| Machine::new("opencode").file(".config/opencode/opencode.jsonc", text);
    assert_eq!(
        disabled(settings(r#"{"disabled_providers": ["xai"]}"#).launch()).unwrap(),
        r#"{"disabled_providers": ["xai", "opencode"]}"#
    );
    assert_eq!(
        disabled(settings(r#"{"model": "opencode/a"}"#).launch()),
        None
    );
    assert_eq!(
        disabled(Machine::new("opencode").resolve("--model=opencode/a", &Action::default())),
        None
    );
}
