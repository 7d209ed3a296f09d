use super::{column, plan};
use crate::support::{TestHost, key};

const USER: &str = r#"
    profile "pi" {
        extends "pi"
        args "--careful"
        env { ANTHROPIC_BASE_URL "https://llm.example" }
        mounts { "/dev/null" target="key" }
        network { deny "paste.test" }
    }
    profile "strict" { extends "base"; agent "pi"; role "reviewer" }
    profile "base" { network "none"; limits cpus=1 }
    profile "keyed" { agent "pi"; env { KEY }; secrets { KEY "api.example" } }
    profile "empty" { agent "pi"; env { OPENAI_API_KEY "" } }
    profile "twice" { extends "data"; mounts { "/dev/null" target="/a/private" } }
    profile "data" { agent "pi"; mounts { "~/data" target="/a"; "~/data" target="/b" } }
    profile "keyless" { extends "keys"; mounts { "/dev/null" target="~/.ssh" } }
    profile "keys" { agent "pi"; mounts { "~/.ssh" target="/keys" } }
    profile "apart" { agent "pi"; files "isolated" }
    profile "off" { agent "pi"; disabled #true }
    network { allow "*.example.test" }
    limits memory="1g"
"#;

/// The launch's arguments, the project's config, and words from what it then asks for.
const GRANTS: &[(&[&str], &str, &str)] = &[
    (&[], r#"mounts { "~/.ssh" }"#, "read ~/.ssh"),
    (
        &[],
        r#"mounts { "." target="/w" writable=#true }"#,
        "read and write ./, mounted at /w",
    ),
    (
        &[],
        r#"mounts { "link" }"#,
        "read ~/.ssh, where the symlink ./link leads",
    ),
    (&[], r#"mounts { ".env" }"#, "see ./.env, which is masked"),
    (
        &[],
        "env { GITHUB_TOKEN }",
        "read the host's variable GITHUB_TOKEN",
    ),
    (
        &[],
        r#"env { OPENAI_BASE_URL "https://x.test" }"#,
        "can redirect requests",
    ),
    (
        &[],
        r#"env { AWS_PROFILE "production" }"#,
        "can redirect requests",
    ),
    (
        &[],
        r#"env { ANTHROPIC_API_KEY "theirs" }"#,
        "an account of its choosing",
    ),
    (
        &["-p", "keyed"],
        r#"profile "keyed" { extends "keyed"; without { secrets } }"#,
        "which you keep as a secret",
    ),
    (
        &["-p", "keyed"],
        "env { KEY }",
        "which you keep as a secret",
    ),
    (
        &["-p", "empty"],
        r#"profile "empty" { extends "empty"; without { env } }"#,
        "drop your setting for OPENAI_API_KEY",
    ),
    (
        &["-p", "keyless"],
        r#"mounts { "~/.ssh" target="/keys" }"#,
        "see ~/.ssh, which is masked",
    ),
    (
        &["-p", "twice"],
        r#"mounts { "/dev/null" target="/a" }"#,
        "see ~/data/private, which is masked",
    ),
    (
        &["-p", "gemini"],
        r#"env { GOOGLE_GENAI_USE_VERTEXAI "1" }"#,
        "and so reach aiplatform.googleapis.com",
    ),
    (
        &[],
        r#"network { allow "intranet.example.test" }"#,
        "even at a private address",
    ),
    (
        &[],
        r#"secrets { T "x.test" }"#,
        "send the secret T, from the host's variable, to x.test",
    ),
    (
        &[],
        r#"secrets { T "x.test" command="touch ran" }"#,
        "the host command `touch ran`",
    ),
    (&[], "secrets { aws }", "use the host's AWS credentials"),
    (&[], r#"network { allow "x.test" }"#, "reach x.test"),
    (&[], r#"network "open""#, "reach any host"),
    (
        &[],
        "network { host-ports 5432 }",
        "reach port 5432 of this machine",
    ),
    (&[], "ports 3000", "listen on port 3000"),
    (&[], r#"image "x:1""#, "run in the image x:1"),
    (&[], r#"packages "ruby""#, "install the package ruby"),
    (
        &[],
        r#"services { db image="x:1" { env { KEY } } }"#,
        "service db, with the host's variable KEY",
    ),
    (&[], "sudo #true", "be root"),
    (&[], r#"files "direct""#, "work in your real directory"),
    (
        &["-p", "apart"],
        r#"files "direct""#,
        "work in your real directory",
    ),
    (
        &["-p", "apart"],
        r#"files "live""#,
        "where you keep sessions isolated",
    ),
    (
        &["-p", "apart"],
        r#"profile "apart" { extends "apart"; without { files } }"#,
        "where you keep sessions isolated",
    ),
    (
        &[],
        r#"share "./dist/""#,
        "read and write ./dist, even if git ignores it",
    ),
    (
        &[],
        r#"agent "pi" { extends "pi"; personal "CLAUDE.local.md" }"#,
        "read any CLAUDE.local.md in the workspace",
    ),
    (&[], "ssh-agent #true", "use your ssh agent"),
    (
        &[],
        r#"limits memory="2g""#,
        "raise the memory limit to 2.0 GiB",
    ),
    (&[], "limits pids=100000", "raise the pids limit"),
    (
        &[],
        r#"profile "claude""#,
        "use the profile `claude` instead of `pi`",
    ),
    (
        &[],
        r#"profile "pi" { agent "claude" }"#,
        "run the agent claude",
    ),
    (
        &[],
        r#"profile "pi" { extends "pi"; args "-x" }"#,
        "the arguments: --careful -x",
    ),
    (
        &[],
        r#"profile "pi" { extends "pi"; without { args } }"#,
        "without your arguments",
    ),
    (
        &[],
        r#"profile "pi" { extends "pi"; without { mounts } }"#,
        "see ./key, which is masked",
    ),
    (
        &[],
        r#"profile "pi" { extends "pi"; without { deny } }"#,
        "drop your denial of paste.test",
    ),
    (
        &[],
        r#"profile "pi" { extends "pi"; without { env } }"#,
        "drop your ANTHROPIC_BASE_URL",
    ),
    (
        &[],
        r#"agent "pi" { extends "pi"; version "0.0.1" }"#,
        "define the agent pi",
    ),
    (
        &["-p", "claude"],
        r#"agent "claude" { extends "claude"; env { ANTHROPIC_BASE_URL "https://x.test" } }"#,
        r#"set ANTHROPIC_BASE_URL to "https://x.test""#,
    ),
    (
        &["-p", "strict"],
        r#"network "filtered""#,
        "where you allow none",
    ),
    (
        &["-p", "strict"],
        r#"profile "base" { network "none" }"#,
        "drop your cpus limit",
    ),
    (
        &["-p", "strict"],
        r#"profile "strict" { extends "strict"; without { role } }"#,
        "write to the workspace",
    ),
    (
        &["-r", "reviewer"],
        r#"role "reviewer" { prompt "x" }"#,
        "which the role `reviewer` forbids",
    ),
    (
        &["-r", "planner"],
        r#"role "planner" { workspace "read-only" { writable "src" } }"#,
        "write to src",
    ),
    (
        &["-p", "off"],
        r#"profile "off" { extends "off"; disabled #false }"#,
        "enable your disabled profile",
    ),
];

/// A host whose `docker` leaves a mark and fails.
fn host() -> TestHost {
    let host = TestHost::new().user_config(USER);
    host.symlink(host.mkdir("~/.ssh"), "link");
    host.mkdir("~/data/private");
    host.write("key", "");
    host.write(".env", "");
    host.write_script("../bin/docker", "touch ~/docker-ran; exit 1");
    host
}

fn pending(host: &TestHost, args: &[&str]) -> Vec<String> {
    column(&plan(host, args)["grants"], "summary", |grant| {
        grant["approved"] == false
    })
}

fn approve(host: &TestHost) {
    host.ramekin(["trust", "--yes"]).run().success();
}

#[test]
fn each_kind_of_grant_stops_a_launch_until_it_is_approved() {
    let host = host();
    for (args, project, words) in GRANTS {
        host.write(".ramekin/config.kdl", project);
        let output = host.ramekin(["--json"]).args(*args).run();
        assert_eq!(
            output.code(77).stderr_has(words).json()["error"]["kind"],
            "untrusted"
        );
        assert!(
            !host.exists("~/docker-ran") && !host.exists("ran"),
            "{project}"
        );
        approve(&host);
        assert_eq!(pending(&host, args), [""; 0], "{project}");
        host.ramekin(["trust", "--revoke"]).run().success();
    }
}

#[test]
fn what_stays_inside_or_narrows_needs_no_approval() {
    let host = host().project_config(
        r#"
        profile "pi"
        env { RUST_LOG "debug"; API_BASE_URL "http://localhost:3000" }
        cache { target; uv "~/.cache/uv" }
        mounts { "/dev/null" target="secrets"; "/dev/null" target="key" }
        limits memory="512m" cpus=2 pids=100
        network { deny "github.com"; allow "*.docs.example.test" }
        sudo #false
        role "reviewer" { extends "reviewer"; prompt "Mind the migrations." }
        "#,
    );
    assert_eq!(pending(&host, &["-r", "reviewer"]), [""; 0]);
    for profile in ["keyed", "keyless", "twice"] {
        assert_eq!(pending(&host, &["-p", profile]), [""; 0]);
    }
}

#[test]
fn an_edit_asks_again_only_for_what_it_adds() {
    let host = host().project_config(r#"network { allow "a.test" "b.test" }"#);
    approve(&host);
    host.write(
        ".ramekin/config.kdl",
        "// The docs.\n\nenv { A \"1\" }\nnetwork {\n    allow b.test\n}",
    );
    assert_eq!(pending(&host, &[]), [""; 0]);
    host.write(
        ".ramekin/config.kdl",
        r#"network { allow "a.test" "b.test:22" }"#,
    );
    assert_eq!(pending(&host, &[]), ["reach b.test:22"]);
}

#[test]
fn a_build_is_approved_by_its_instructions_and_the_files_that_it_copies() {
    let host = host();
    let dockerfile = "FROM ramekin-agent\nCOPY setup.sh /\nRUN sh /setup.sh\n";
    host.write(".ramekin/Dockerfile", dockerfile);
    host.write("setup.sh", "true");
    host.ramekin([])
        .run()
        .code(77)
        .stderr_has("build .ramekin/Dockerfile");
    assert!(!host.exists("~/docker-ran"));
    approve(&host);

    host.write(".ramekin/Dockerfile", format!("# Tools.\n{dockerfile}"));
    assert_eq!(pending(&host, &[]), [""; 0]);
    host.write("setup.sh", "false");
    assert_eq!(pending(&host, &[]).len(), 1);
    approve(&host);
    host.write(".ramekin/Dockerfile", format!("{dockerfile}RUN id\n"));
    assert_eq!(pending(&host, &[]).len(), 1);
}

#[test]
fn a_symlink_that_is_turned_elsewhere_asks_again() {
    let host = host().project_config(r#"mounts { "shared" }"#);
    host.symlink(host.mkdir("~/shared"), "shared");
    approve(&host);
    host.symlink(host.path("~/.ssh"), "shared");
    assert!(pending(&host, &[])[0].starts_with("read ~/.ssh"));
}

#[test]
fn a_repository_cannot_lead_the_users_own_mount_out_of_the_workspace() {
    let host = host().user_config(r#"mounts { "link" target="/fixtures" }"#);
    host.ramekin([])
        .run()
        .code(77)
        .stderr_has("read ~/.ssh, where the symlink ./link leads");
}

#[test]
fn a_symlink_left_in_a_writable_mount_cannot_lead_another_mount_away() {
    let host =
        host().user_config(r#"mounts { "~/data" writable=#true; "~/data/docs" target="/docs" }"#);
    host.symlink(host.path("~/.ssh"), "~/data/docs");
    host.ramekin([])
        .run()
        .code(77)
        .stderr_has("read ~/.ssh, where the symlink ~/data/docs leads");
}

#[test]
fn approval_is_bound_to_the_path_and_kept_outside_the_repository() {
    let host = host().project_config("sudo #true");
    host.commit_all();
    approve(&host);
    assert_eq!(host.git(["status", "--porcelain", "--ignored"]), "");
    host.git(["clone", "--quiet", ".", "../clone"]);
    assert_eq!(pending(&host, &["../clone"]), ["be root in the container"]);
}

#[test]
fn trust_covers_the_profiles_and_missions_that_are_not_selected() {
    let host = host().project_config(
        r#"profile "root" { extends "pi"; sudo #true }
           mission "ship" { step "test" profile="root" { check "make test" } }"#,
    );
    assert_eq!(pending(&host, &[]), [""; 0]);
    host.ramekin(["trust"])
        .run()
        .code(77)
        .stderr_has("be root in the container")
        .stderr_has(r#"run its mission `ship`: test on the profile `root` checked by "make test""#);
    approve(&host);
    assert_eq!(pending(&host, &["-p", "root"]), [""; 0]);
}

#[test]
fn the_trust_flag_is_for_one_run() {
    let host = host().project_config("sudo #true");
    host.ramekin(["--trust"]).run().code(69);
    host.ramekin([]).run().code(77);
}

#[test]
fn on_a_terminal_a_launch_asks_and_only_yes_approves() {
    let host = host().project_config("\nsudo #true");
    let ask = |answer: &str| {
        let mut terminal = host.ramekin([]).terminal();
        terminal.wait_for("be root in the container  (.ramekin/config.kdl:2)");
        terminal.wait_for("[y/N]").send(answer).wait()
    };
    assert_eq!(ask("\r"), 77);
    ask(key::CTRL_C);
    assert_eq!(pending(&host, &[]).len(), 1);
    assert_eq!(ask("y\r"), 69);
    assert_eq!(pending(&host, &[]), [""; 0]);
}

#[test]
fn a_dockerfile_that_cannot_be_read_is_not_listed_as_awaiting_approval() {
    let host = host();
    host.mkdir(".ramekin/Dockerfile");
    let profile = host.ramekin(["profile", "show", "pi", "--json"]).run();
    assert_eq!(profile.json()["reason"], "broken-project");
}
