//! What `record` packed, moved into a test's host.

use std::path::Path;

use ramekin::{store::workspace_name, text::digest};
use serde_json::Value;
use walkdir::WalkDir;

use crate::support::TestHost;

const ARCHIVE: &[u8] = include_bytes!("format-1.tar.gz");
const RECORDED_ROOT: &str = "/tmp/ramekin-format-1";

/// The ids of the recorded sessions. `record` says what each did.
pub struct Sessions {
    /// A copy of `app` with every kind of work in it.
    pub unapplied: String,
    /// A copy of `app` that is kept only for `kept.log`.
    pub applied: String,
    /// A copy of `notes`, which is no repository.
    pub plain: String,
    /// A run in `app`, paused after its first step, and its copy.
    pub mission: String,
    /// It ran in `app`, and ended unwatched.
    pub background: String,
    /// It ran in `killed`, until `kill -9`.
    pub killed: String,
}

/// A host with a store in format 1, on which ramekin has not run since. Its workspace is `app`, with
/// `../notes` and `../killed` beside it, and its agent is `sh`.
pub fn format_1() -> (TestHost, Sessions) {
    let host = TestHost::new();
    let unpack = host.shell("rm -r app && tar -xzpf -").dir(host.root());
    unpack.stdin(ARCHIVE).run().success();
    replace_root(&host);
    rename_by_new_paths(&host);
    // An index remembers inodes and times, which unpacking changed.
    for repository in [".", "../killed"] {
        host.git(["-C", repository, "update-index", "-q", "--refresh"]);
    }
    let id = |name| host.read(format!("../ids/{name}")).trim().to_owned();
    let sessions = Sessions {
        unapplied: id("unapplied"),
        applied: id("applied"),
        plain: id("plain"),
        mission: id("mission"),
        background: id("background"),
        killed: id("killed"),
    };
    (host, sessions)
}

/// Only the store's own records name the root, so no offset into a snapshot's text moves.
fn replace_root(host: &TestHost) {
    let root = host.root().to_str().unwrap();
    for entry in WalkDir::new(host.store()) {
        let entry = entry.unwrap();
        if entry.file_type().is_file()
            && let Ok(text) = String::from_utf8(fs_err::read(entry.path()).unwrap())
            && text.contains(RECORDED_ROOT)
        {
            host.write(entry.path(), text.replace(RECORDED_ROOT, root));
        }
    }
}

/// Format 1 names workspaces, loans and uses of images by digests that take in a path.
fn rename_by_new_paths(host: &TestHost) {
    let rename = |old: &Path, name: String| fs_err::rename(old, old.with_file_name(name)).unwrap();
    for name in ["app", "notes", "killed"] {
        let old = workspace_name(&Path::new(RECORDED_ROOT).join(name));
        let old = host.store().join("workspaces").join(old);
        rename(&old, workspace_name(&host.root().join(name)));
    }
    let rename_all = |directory: &str, name_for: fn(&str) -> String| {
        let entries = fs_err::read_dir(host.store().join(directory)).unwrap();
        let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        for file in files {
            rename(&file, name_for(&host.read(&file)));
        }
    };
    rename_all("loans", loan_name);
    rename_all("probes/uses", |record| digest([record]));
}

fn loan_name(record: &str) -> String {
    let loan: Value = serde_json::from_str(record).unwrap();
    match loan["MountPoint"].as_str() {
        Some(path) => digest([path]),
        None => digest(["index", loan["Unseen"][0]["git_dir"].as_str().unwrap()]),
    }
}
