//! What each language's usual build needs in a session.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::survey::Survey;

/// The version of Rust that the base image's Debian packages.
const DEBIAN_RUST: [u32; 2] = [1, 85];

const PYTHON_MANIFESTS: [&str; 4] = ["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"];
const RUST_FILES: [&str; 2] = ["Cargo.lock", "Cargo.toml"];
const RUBY_FILES: [&str; 2] = ["Gemfile.lock", "Gemfile"];

#[derive(Default)]
pub struct Stack {
    pub name: &'static str,
    /// The directories that hold its manifests.
    pub homes: Vec<PathBuf>,
    pub packages: Vec<&'static str>,
    /// Build directories in the workspace. A cache over each keeps the host's copy out of it.
    pub outputs: Vec<PathBuf>,
    /// Each cache's name, and its path in the container's home.
    pub caches: Vec<(&'static str, &'static str)>,
    pub env: Vec<(&'static str, &'static str)>,
    /// Hosts that its toolchain comes from.
    pub hosts: Vec<&'static str>,
    /// Shell commands that install what Debian does not package.
    pub installs: Vec<String>,
    pub build: String,
    pub test: String,
}

pub fn detect(survey: &Survey) -> Vec<Stack> {
    let stacks = [rust, node, python, go, ruby].map(|stack| stack(survey));
    let stacks = stacks.into_iter();
    stacks.filter(|stack| !stack.homes.is_empty()).collect()
}

fn rust(survey: &Survey) -> Stack {
    let homes = homes(survey, &["Cargo.toml"]);
    // The members of a workspace share its `target`.
    let is_workspace =
        |home: &Path| survey.document(&home.join("Cargo.toml"))["workspace"].is_object();
    let workspaces: Vec<_> = homes.iter().filter(|home| is_workspace(home)).collect();
    let builds_alone = |home: &&PathBuf| {
        workspaces.contains(home)
            || survey.root.join(home).join("Cargo.lock").exists()
            || !workspaces
                .iter()
                .any(|workspace| home.starts_with(workspace))
    };
    let mut stack = Stack {
        name: "Rust",
        outputs: inside(homes.iter().filter(builds_alone), "target"),
        // A cache over ~/.cargo would hide a toolchain that the project's Dockerfile put there.
        caches: vec![("cargo", "~/.cache/cargo")],
        env: vec![("CARGO_HOME", "/root/.cache/cargo")],
        build: "cargo build".into(),
        test: "cargo test".into(),
        homes,
        ..Stack::default()
    };
    let is_pinned = survey.has("rust-toolchain.toml") || survey.has("rust-toolchain");
    if is_pinned
        || survey
            .named("Cargo.toml")
            .any(|path| needs_newer_rust(survey, path))
    {
        stack.packages.push("rustup");
        stack.caches.push(("rustup", "~/.rustup"));
        stack.hosts.push("static.rust-lang.org");
        stack
            .env
            .extend((!is_pinned).then_some(("RUSTUP_TOOLCHAIN", "stable")));
    } else {
        stack.packages.extend(["cargo", "rust-clippy", "rustfmt"]);
    }
    stack.packages.extend(libraries(
        survey,
        &RUST_FILES,
        &[
            ("openssl", "libssl-dev"),
            ("libsqlite3-sys", "libsqlite3-dev"),
            ("pq-sys", "libpq-dev"),
            ("\"cmake\"", "cmake"),
            ("clang-sys", "libclang-dev"),
            ("prost-build", "protobuf-compiler"),
        ],
    ));
    stack
}

fn needs_newer_rust(survey: &Survey, manifest: &Path) -> bool {
    let manifest = survey.document(manifest);
    let packages = [&manifest["package"], &manifest["workspace"]["package"]];
    let mut versions = packages
        .iter()
        .filter_map(|package| package["rust-version"].as_str());
    versions.any(|version| {
        let numbers = version.split('.').take(2).flat_map(str::parse::<u32>);
        numbers.gt(DEBIAN_RUST)
    })
}

fn node(survey: &Survey) -> Stack {
    let homes = homes(survey, &["package.json"]);
    let top = homes.first().map(|home| home.join("package.json"));
    let manifest = top.map(|path| survey.document(&path)).unwrap_or_default();
    let (manager, version) = package_manager(survey, manifest["packageManager"].as_str());
    let mut stack = Stack {
        name: "Node",
        outputs: inside(&homes, "node_modules"),
        build: format!("{manager} install"),
        test: format!("{manager} run test"),
        homes,
        ..Stack::default()
    };
    if manifest["scripts"]["build"].is_string() {
        stack.build = format!("{manager} install && {manager} run build");
    }
    let install = |package: &str| format!("npm install --global --force {package}@{version}");
    match manager {
        "pnpm" => {
            // Left alone, it puts its store in the workspace, to be on the same file system.
            let store = "pnpm config set --global store-dir /root/.cache/pnpm/store";
            stack.installs.extend([install("pnpm"), store.into()]);
            stack.caches.push(("pnpm", "~/.cache/pnpm"));
        }
        "yarn" if version.starts_with('1') => {
            stack.installs.push(install("yarn"));
            stack.caches.push(("yarn", "~/.cache/yarn"));
        }
        "yarn" => {
            stack.installs.push(install("@yarnpkg/cli-dist"));
            stack.caches.push(("yarn", "~/.yarn"));
        }
        "bun" => {
            stack.installs.push(install("bun"));
            stack.caches.push(("bun", "~/.bun/install/cache"));
        }
        _ => stack.caches.push(("npm", "~/.npm")),
    }
    if survey.mentions(
        &["package-lock.json", "pnpm-lock.yaml", "yarn.lock"],
        "node-gyp",
    ) {
        stack.packages.push("python3");
    }
    stack
}

/// The package manager and its version: as `declared` in package.json, or else by the lock file.
fn package_manager<'a>(survey: &Survey, declared: Option<&'a str>) -> (&'a str, &'a str) {
    // The version goes into a Dockerfile, so it must be nothing but a version.
    let is_version = |text: &str| text.split('.').all(|part| part.parse::<u32>().is_ok());
    let declared = declared
        .and_then(|text| text.split('+').next()?.split_once('@'))
        .filter(|(name, version)| {
            ["npm", "pnpm", "yarn", "bun"].contains(name) && is_version(version)
        });
    let locks = [
        ("pnpm-lock.yaml", ("pnpm", "latest")),
        (".yarnrc.yml", ("yarn", "latest")),
        ("yarn.lock", ("yarn", "1")),
        ("bun.lock", ("bun", "latest")),
        ("bun.lockb", ("bun", "latest")),
    ];
    let locked = || {
        locks
            .into_iter()
            .find(|(file, _)| survey.has(file))
            .map(|(_, manager)| manager)
    };
    declared.or_else(locked).unwrap_or(("npm", ""))
}

fn python(survey: &Survey) -> Stack {
    let homes = homes(survey, &PYTHON_MANIFESTS);
    let mut stack = Stack {
        name: "Python",
        packages: vec![
            "python-is-python3",
            "python3-dev",
            "python3-pip",
            "python3-venv",
        ],
        outputs: inside(&homes, ".venv"),
        caches: vec![("pip", "~/.cache/pip")],
        env: vec![
            ("PYTHONPYCACHEPREFIX", "/tmp/pycache"),
            // A plain `pip install` then goes to the container's home.
            ("PIP_BREAK_SYSTEM_PACKAGES", "1"),
        ],
        ..Stack::default()
    };
    let others = inside(&homes, "venv").into_iter();
    stack
        .outputs
        .extend(others.filter(|path| survey.root.join(path).join("pyvenv.cfg").exists()));
    let mentions = |text| survey.mentions(&PYTHON_MANIFESTS, text);
    let (build, run) = if survey.has("uv.lock") || mentions("[tool.uv") {
        stack
            .installs
            .push("pip install --break-system-packages --no-cache-dir uv".into());
        stack.caches.push(("uv", "~/.cache/uv"));
        // Each cache is a mount of its own, and hard links do not cross those.
        stack.env.push(("UV_LINK_MODE", "copy"));
        ("uv sync", "uv run python")
    } else if survey.has("poetry.lock") || mentions("[tool.poetry") {
        stack.packages.push("python3-poetry");
        stack.caches.push(("poetry", "~/.cache/pypoetry"));
        ("poetry install", "poetry run python")
    } else if survey.has("Pipfile") {
        stack.packages.push("pipenv");
        (
            "python -m venv .venv && pipenv install --dev",
            "pipenv run python",
        )
    } else if survey.has("pyproject.toml") || survey.has("setup.py") {
        (
            "python -m venv .venv && .venv/bin/pip install -e .",
            ".venv/bin/python",
        )
    } else {
        (
            "python -m venv .venv && .venv/bin/pip install -r requirements.txt",
            ".venv/bin/python",
        )
    };
    let runner = if mentions("pytest") {
        "pytest"
    } else {
        "unittest"
    };
    let needed = [("psycopg", "libpq-dev"), ("mysqlclient", "libmariadb-dev")];
    stack
        .packages
        .extend(libraries(survey, &PYTHON_MANIFESTS, &needed));
    Stack {
        build: build.into(),
        test: format!("{run} -m {runner}"),
        homes,
        ..stack
    }
}

fn go(survey: &Survey) -> Stack {
    Stack {
        name: "Go",
        homes: homes(survey, &["go.mod"]),
        packages: vec!["golang-go"],
        caches: vec![("go", "~/go/pkg"), ("go-build", "~/.cache/go-build")],
        build: "go build ./...".into(),
        test: "go test ./...".into(),
        ..Stack::default()
    }
}

fn ruby(survey: &Survey) -> Stack {
    let mut packages = vec![
        "libyaml-dev",
        "ruby",
        "ruby-bundler",
        "ruby-dev",
        "zlib1g-dev",
    ];
    packages.extend(libraries(
        survey,
        &RUBY_FILES,
        &[
            (" pg ", "libpq-dev"),
            ("mysql2", "libmariadb-dev"),
            ("sqlite3", "libsqlite3-dev"),
            ("ffi", "libffi-dev"),
            ("puma", "libssl-dev"),
        ],
    ));
    let runner = if survey.mentions(&RUBY_FILES, "rspec") {
        "rspec"
    } else {
        "rake test"
    };
    Stack {
        name: "Ruby",
        homes: homes(survey, &["Gemfile"]),
        packages,
        caches: vec![("gems", "~/.gem")],
        // The host's .bundle/config may point at gems that were compiled for the host.
        env: vec![
            ("GEM_HOME", "/root/.gem"),
            ("BUNDLE_APP_CONFIG", "/root/.gem/bundle"),
        ],
        build: "bundle install".into(),
        test: format!("bundle exec {runner}"),
        ..Stack::default()
    }
}

/// The directories that hold one of `manifests`, parents first.
fn homes(survey: &Survey, manifests: &[&str]) -> Vec<PathBuf> {
    let files = manifests.iter().flat_map(|name| survey.named(name));
    let homes: BTreeSet<_> = files.filter_map(Path::parent).collect();
    homes.into_iter().map(Into::into).collect()
}

fn inside<'a>(homes: impl IntoIterator<Item = &'a PathBuf>, name: &str) -> Vec<PathBuf> {
    homes.into_iter().map(|home| home.join(name)).collect()
}

/// The packages of those `needed` whose dependency one of `files` mentions.
fn libraries(
    survey: &Survey,
    files: &[&str],
    needed: &[(&str, &'static str)],
) -> Vec<&'static str> {
    let paths = files.iter().flat_map(|name| survey.named(name));
    let text: String = paths.map(|path| survey.text(path)).collect();
    let found = needed
        .iter()
        .filter(|(dependency, _)| text.contains(dependency));
    found.map(|(_, package)| *package).collect()
}
