//! What a finished command printed, and assertions on it.

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

/// Names that replace a test's temporary paths, so that output is the same on every run.
#[derive(Clone)]
pub(super) struct Placeholders(Vec<(String, &'static str)>);

impl Placeholders {
    pub(super) fn new(paths: [(&PathBuf, &'static str); 3]) -> Self {
        Self(
            paths
                .map(|(path, name)| (path.display().to_string(), name))
                .into(),
        )
    }

    pub(super) fn apply(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes).into_owned();
        self.0
            .iter()
            .fold(text, |text, (path, name)| text.replace(path, name))
    }
}

/// `stdout` and `stderr` read `[WORKSPACE]`, `[HOME]` and `[ROOT]` for the test's paths. Its
/// `Display` shows both and the status, for one snapshot.
#[derive(Debug)]
pub struct Output {
    /// As a shell reports it: 128 plus the signal for a process that was killed.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub raw_stdout: Vec<u8>,
}

impl Output {
    #[track_caller]
    pub fn success(&self) -> &Self {
        self.code(0)
    }

    #[track_caller]
    pub fn failure(&self) -> &Self {
        self.check(self.status != 0, "expected a failure")
    }

    #[track_caller]
    pub fn code(&self, status: i32) -> &Self {
        self.check(self.status == status, &format!("expected status {status}"))
    }

    #[track_caller]
    pub fn stdout_is(&self, text: &str) -> &Self {
        self.check(self.stdout == text, &format!("stdout is not {text:?}"))
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        self.check(
            self.stdout.contains(text),
            &format!("stdout lacks {text:?}"),
        )
    }

    /// Apart from the progress of a build, which falls to whichever test first needs the image.
    #[track_caller]
    pub fn stderr_is(&self, text: &str) -> &Self {
        let mut building = false;
        let own = self.stderr.split_inclusive('\n').filter(|line| {
            building =
                line.starts_with("ramekin: building ") || (building && line.starts_with("  "));
            !building
        });
        self.check(
            own.collect::<String>() == text,
            &format!("stderr is not {text:?}"),
        )
    }

    /// Finds `text` even where a report has wrapped it over several lines.
    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        let found = unwrapped(&self.stderr).contains(&unwrapped(text));
        self.check(found, &format!("stderr lacks {text:?}"))
    }

    /// Neither stream has `text`.
    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        self.check(!found, &format!("the output has {text:?}"))
    }

    /// stdout with its real paths.
    pub fn raw_text(&self) -> String {
        String::from_utf8_lossy(&self.raw_stdout).into_owned()
    }

    /// stdout as JSON, with the placeholders for paths.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    #[track_caller]
    fn check(&self, holds: bool, complaint: &str) -> &Self {
        assert!(holds, "{complaint}\n{self}");
        self
    }
}

fn unwrapped(text: &str) -> String {
    let words = text.split_whitespace().filter(|word| *word != "│");
    words.collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.trim_end_matches('\n'))?;
            }
        }
        write!(f, "--- status {}", self.status)
    }
}
