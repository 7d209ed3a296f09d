//! Package registries that each hold one package, `greeting`, and keep downloads on another host.

use std::{collections::HashMap, path::PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Proxy, Reply, Server, TestHost};

/// Serves the files below `root`.
pub fn serve_directory(proxy: &Proxy, name: &str, root: PathBuf) -> Server {
    proxy.https(&[name], move |request| {
        let path = request
            .path
            .split('?')
            .next()
            .unwrap()
            .trim_start_matches('/');
        fs_err::read(root.join(path)).map_or_else(|_| Reply::ok("").status(404), Reply::ok)
    })
}

fn serve_pages<const N: usize>(
    proxy: &Proxy,
    name: &str,
    kind: &'static str,
    pages: [(&str, serde_json::Value); N],
) -> Server {
    let pages: HashMap<_, _> = pages
        .map(|(path, page)| (path.to_owned(), page.to_string()))
        .into();
    proxy.https(&[name], move |request| match pages.get(&request.path) {
        Some(page) => Reply::ok(page.clone()).header("content-type", kind),
        None => Reply::ok("").status(404),
    })
}

/// Packs `files` with `command`, in the directory that `files.test` then serves.
fn serve_archive(host: &TestHost, proxy: &Proxy, files: &[(&str, &str)], command: &str) -> Server {
    for (path, text) in files {
        host.write(format!("~/files/{path}"), text);
    }
    host.shell(command)
        .dir(host.path("~/files"))
        .run()
        .success();
    serve_directory(proxy, "files.test", host.path("~/files"))
}

pub const NPM_INSTALL: &str = "npm install --registry https://index.test --no-audit --no-update-notifier greeting >&2 && node -p 'require(\"greeting\")'";

pub fn npm(host: &TestHost, proxy: &Proxy) -> [Server; 2] {
    let files = [
        (
            "package/package.json",
            r#"{"name": "greeting", "version": "1.0.0"}"#,
        ),
        ("package/index.js", "module.exports = 'hello'"),
    ];
    let version = json!({"name": "greeting", "version": "1.0.0", "dist": {"tarball": "https://files.test/greeting.tgz"}});
    let page = json!({"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    [
        serve_archive(host, proxy, &files, "tar czf greeting.tgz package"),
        serve_pages(
            proxy,
            "index.test",
            "application/json",
            [("/greeting", page)],
        ),
    ]
}

pub const PIP_INSTALL: &str = "pip install --quiet --disable-pip-version-check --target . --index-url https://index.test/simple greeting && python3 -c 'import greeting'";

pub fn pip(host: &TestHost, proxy: &Proxy) -> [Server; 2] {
    let wheel = "greeting-1.0-py3-none-any.whl";
    let files = [
        ("greeting.py", "print('hello')"),
        (
            "greeting-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        ),
        (
            "greeting-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("greeting-1.0.dist-info/RECORD", ""),
    ];
    let pack = format!(
        "git init -q && git add . && git archive --format=zip -o {wheel} $(git write-tree)"
    );
    let file =
        json!({"filename": wheel, "url": format!("https://files.test/{wheel}"), "hashes": {}});
    let page = json!({"meta": {"api-version": "1.0"}, "name": "greeting", "files": [file]});
    let pages = [("/simple/greeting/", page.clone()), ("/simple/pip/", page)];
    [
        serve_archive(host, proxy, &files, &pack),
        serve_pages(
            proxy,
            "index.test",
            "application/vnd.pypi.simple.v1+json",
            pages,
        ),
    ]
}

pub const CARGO_RUN: &str =
    "CARGO_REGISTRIES_MOCK_INDEX=sparse+https://index.test/ cargo run --quiet";

pub fn cargo(host: &TestHost, proxy: &Proxy) -> [Server; 2] {
    let manifest =
        |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let files = [
        ("greeting-1.0.0/Cargo.toml", &*manifest("greeting")),
        (
            "greeting-1.0.0/src/lib.rs",
            "pub const TEXT: &str = \"hello\";",
        ),
    ];
    let downloads = serve_archive(host, proxy, &files, "tar czf greeting.crate greeting-1.0.0");
    host.write(
        "Cargo.toml",
        manifest("app") + "[dependencies]\ngreeting = { version = '1', registry = 'mock' }\n",
    );
    host.write(
        "src/main.rs",
        "fn main() { println!(\"{}\", greeting::TEXT) }",
    );
    let checksum = hex::encode(Sha256::digest(
        fs_err::read(host.path("~/files/greeting.crate")).unwrap(),
    ));
    let pages = [
        (
            "/config.json",
            json!({"dl": "https://files.test/{crate}.crate"}),
        ),
        (
            "/gr/ee/greeting",
            json!({"name": "greeting", "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}}),
        ),
    ];
    [
        downloads,
        serve_pages(proxy, "index.test", "application/json", pages),
    ]
}
