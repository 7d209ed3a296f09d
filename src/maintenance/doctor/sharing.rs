//! Whether the container and the host see the same files.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Check, Status};
use crate::{
    engine::SHARING_HINT,
    error::Result,
    host::Host,
    plan::{Mount, MountKind, Plan},
    workspace::paths,
};

const MARKER: &str = "written outside the container";
const OWNERSHIP_HINT: &str = "the engine maps user ids in a way that ramekin cannot follow: turn off `userns-remap` or a default `userns` in containers.conf, and keep the directory off network file systems";

/// What the container is to try.
#[derive(Serialize)]
pub struct Question {
    read: PathBuf,
    /// Where to copy it.
    write: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Answer {
    size: Option<u64>,
    error: Option<String>,
}

/// The test of one mount. Only a directory that the agent may write to is written to.
pub struct Sample {
    pub source: PathBuf,
    pub question: Question,
    size: u64,
    scratch: Option<TempDir>,
}

impl Sample {
    /// One for a workspace that is mounted directly, each mount of config's, and `state`, the target of a mount from the store.
    pub fn all(plan: &Plan, state: &Path) -> Result<Vec<Self>> {
        let mounts = plan.mounts.iter().map(|mount| &mount.value);
        mounts
            .filter(|mount| match mount.kind {
                MountKind::Workspace => !plan.file_mode.value.uses_copy(),
                MountKind::Host | MountKind::AgentConfig => true,
                _ => mount.target == state,
            })
            .map(|mount| Self::of(plan, mount))
            .collect()
    }

    fn of(plan: &Plan, mount: &Mount) -> Result<Self> {
        let inside = |path: &Path| {
            let rest = path.strip_prefix(&mount.source).unwrap_or(path);
            mount.target.join(rest).components().collect::<PathBuf>()
        };
        let (file, scratch) = if mount.writable && mount.directory {
            let scratch = tempfile::Builder::new()
                .prefix(".ramekin-doctor-")
                .tempdir_in(&mount.source)?;
            let file = scratch.path().join("outside");
            fs_err::write(&file, MARKER)?;
            (file, Some(scratch))
        } else {
            let is_plain = |child: &PathBuf| {
                child.to_str().is_some() && (!child.is_file() || fs_err::File::open(child).is_ok())
            };
            let is_covered = |child: &PathBuf| {
                plan.mounts
                    .iter()
                    .any(|other| other.value.target.starts_with(inside(child)))
            };
            let child = paths::children(&mount.source)
                .into_iter()
                .find(|child| is_plain(child) && !is_covered(child));
            (child.unwrap_or_else(|| mount.source.clone()), None)
        };
        let found = fs_err::symlink_metadata(&file)?;
        Ok(Self {
            source: mount.source.clone(),
            question: Question {
                read: inside(&file),
                write: scratch
                    .as_ref()
                    .map(|scratch| inside(&scratch.path().join("inside"))),
            },
            size: if found.is_file() { found.len() } else { 0 },
            scratch,
        })
    }

    /// What is wrong with this mount, if anything.
    pub fn fault(&self, host: &Host, answer: &Answer) -> Option<Check> {
        let source = host.abbreviate(&self.source);
        let failed =
            |name, detail: String, fix| Some(Check::new(name, Status::Failed, detail).fix(fix));
        if let Some(error @ ("EACCES" | "EPERM")) = answer.error.as_deref() {
            return failed(
                "ownership",
                format!("the agent may not use {source} ({error})"),
                OWNERSHIP_HINT,
            );
        }
        if answer.size != Some(self.size) {
            return failed(
                "sharing",
                format!("the container does not see the files in {source}"),
                SHARING_HINT,
            );
        }
        if let Some(error) = &answer.error {
            return failed(
                "sharing",
                format!("the container cannot write to {source} ({error})"),
                SHARING_HINT,
            );
        }
        match fs_err::symlink_metadata(self.scratch.as_ref()?.path().join("inside")) {
            Err(_) => failed(
                "sharing",
                format!("what the container writes to {source} does not arrive"),
                SHARING_HINT,
            ),
            Ok(file) if file.uid() != host.user.uid => failed(
                "ownership",
                format!(
                    "what the agent writes to {source} belongs to uid {}, not to you",
                    file.uid()
                ),
                OWNERSHIP_HINT,
            ),
            Ok(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(
        size: Option<u64>,
        error: Option<&str>,
        arrives: bool,
        uid_offset: u32,
    ) -> Option<(&'static str, String)> {
        let directory = tempfile::tempdir().unwrap();
        let mount = Mount {
            kind: MountKind::Host,
            source: directory.path().into(),
            target: directory.path().into(),
            writable: true,
            directory: true,
        };
        let sample = Sample::of(&Plan::default(), &mount).unwrap();
        if arrives {
            fs_err::write(sample.question.write.as_ref().unwrap(), MARKER).unwrap();
        }
        let mut host = Host {
            home: directory.path().into(),
            ..Host::default()
        };
        host.user.uid = rustix::process::getuid().as_raw() + uid_offset;
        let answer = Answer {
            size,
            error: error.map(Into::into),
        };
        sample
            .fault(&host, &answer)
            .map(|check| (check.name, check.detail))
    }

    const SEEN: Option<u64> = Some(MARKER.len() as u64);

    #[test]
    fn a_file_must_make_the_round_trip() {
        assert_eq!(fault(SEEN, None, true, 0), None);
        let unshared = fault(None, Some("ENOENT"), false, 0).unwrap();
        assert_eq!(
            unshared,
            (
                "sharing",
                "the container does not see the files in ~".into()
            )
        );
        assert!(
            fault(SEEN, Some("EROFS"), false, 0)
                .unwrap()
                .1
                .contains("cannot write")
        );
        assert!(
            fault(SEEN, None, false, 0)
                .unwrap()
                .1
                .contains("does not arrive")
        );
    }

    #[test]
    fn a_strangers_file_or_a_refusal_is_a_fault_of_ownership() {
        assert_eq!(fault(SEEN, None, true, 1).unwrap().0, "ownership");
        assert_eq!(
            fault(SEEN, Some("EACCES"), false, 0).unwrap().0,
            "ownership"
        );
    }
}
