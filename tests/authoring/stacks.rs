//! What `init` writes, tried in real sessions. The projects have no dependencies to fetch.

use crate::support::TestHost;

/// Runs the build that `init` suggests, then `script`, which prints "works". The host has its own
/// `output` directory, which the session must neither see nor change.
fn builds(files: &[(&str, &str)], output: &str, script: &str) {
    let host = TestHost::new().stand_in();
    for (path, text) in files {
        host.write(path, text);
    }
    host.commit_all();
    host.write(format!("{output}/from-the-host"), "");
    let scaffold = host.ramekin(["init", "--json"]).run().json();
    let build = scaffold["stacks"][0]["build"].as_str().unwrap();
    host.ramekin(["trust", "--yes"]).run().success();
    host.session(&format!("set -e; {build}")).run().success();
    host.session(script).run().success().stdout_has("works");
    host.shell("ls -A \"$0\"")
        .arg(output)
        .run()
        .stdout_is("from-the-host\n");
}

#[test]
#[ignore = "needs an engine"]
fn rust_builds() {
    let manifest = "[package]\nname = \"app\"\nedition = \"2024\"\n";
    let files = [
        ("Cargo.toml", manifest),
        ("src/main.rs", "fn main() { println!(\"works\") }"),
    ];
    builds(
        &files,
        "target",
        "test ! -e target/from-the-host && target/debug/app",
    );
}

#[test]
#[ignore = "needs an engine"]
fn node_builds() {
    let files = [
        (
            "package.json",
            r#"{"dependencies": {"word": "file:word"}, "scripts": {"build": "node -p 1"}}"#,
        ),
        (
            "word/package.json",
            r#"{"name": "word", "version": "1.0.0"}"#,
        ),
        ("word/index.js", "module.exports = 'works'"),
    ];
    let script = r#"npm ci && test ! -e node_modules/from-the-host && node -p 'require("word")'"#;
    builds(&files, "node_modules", script);
}

#[test]
#[ignore = "needs an engine"]
fn python_builds() {
    let files = [("requirements.txt", ""), ("word.py", "print('works')")];
    builds(
        &files,
        ".venv",
        ".venv/bin/python -c 'import word' && test ! -e __pycache__",
    );
}

#[test]
#[ignore = "needs an engine"]
fn go_builds() {
    let main = "package main\nfunc main() { println(\"works\") }\n";
    let files = [
        ("go.mod", "module example.com/app\ngo 1.22\n"),
        ("main.go", main),
    ];
    builds(&files, "bin", "go run . 2>&1");
}

#[test]
#[ignore = "needs an engine"]
fn ruby_builds() {
    let gem = "Gem::Specification.new('word', '1.0') { _1.summary = 'A word'; _1.author = 'test' }";
    let files = [
        ("Gemfile", "gem 'word', path: 'word'"),
        (".bundle/config", "BUNDLE_PATH: vendor/bundle"),
        ("word/word.gemspec", gem),
        ("word/lib/word.rb", "puts 'works'"),
    ];
    builds(&files, "vendor/bundle", "bundle exec ruby -rword -e ''");
}
