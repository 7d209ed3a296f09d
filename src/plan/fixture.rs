//! A user's machine in a temporary directory, for tests of planning.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Draft, ImageFacts, Plan, Request, Resolver};
use crate::{error::Result, host::Host, store::Store};

/// The workspace is `~/app`. Paths given to the methods start at the home directory.
pub struct Machine {
    _directory: TempDir,
    pub host: Host,
}

impl Machine {
    /// It has no PATH, and so no git.
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let home = fs_err::canonicalize(directory.path()).unwrap().join("home");
        fs_err::create_dir_all(home.join("app")).unwrap();
        Self {
            _directory: directory,
            host: Host {
                current_dir: home.join("app"),
                home,
                ..Host::default()
            },
        }
    }

    /// With git, whose global config is `settings`.
    pub fn with_git(settings: &str) -> Self {
        let machine = Self::new().file(".gitconfig", settings);
        let home = machine.host.home.display().to_string();
        machine
            .var("HOME", &home)
            .var("PATH", &std::env::var("PATH").unwrap())
            .var("GIT_CONFIG_NOSYSTEM", "1")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let path = self.host.home.join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// `HOME/` in `text` stands for the home directory.
    pub fn write(&self, path: &str, text: &str) {
        let text = text.replace("HOME/", &format!("{}/", self.host.home.display()));
        fs_err::write(self.path(path), text).unwrap();
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        self.write(path, text);
        self
    }

    pub fn user_config(self, kdl: &str) -> Self {
        self.file(".config/ramekin/config.kdl", kdl)
    }

    pub fn project_config(self, kdl: &str) -> Self {
        self.file("app/.ramekin/config.kdl", kdl)
    }

    pub fn link(self, path: &str, to: &str) -> Self {
        let to = to.replace("HOME", self.host.home.to_str().unwrap());
        fs_err::os::unix::fs::symlink(to, self.path(path)).unwrap();
        self
    }

    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.host.env.insert(name.into(), value.into());
        self
    }

    pub fn store(&self) -> Store {
        Store::open(&self.host).unwrap()
    }

    pub fn resolver(&self) -> Resolver {
        Resolver::load(&self.host, &self.store(), None, None).unwrap()
    }

    pub fn draft(&self, request: &Request) -> Result<Draft> {
        super::resolve(&self.host, &self.store(), request)
    }

    /// The plan of a launch with no arguments.
    pub fn launch(&self) -> Plan {
        let draft = self.draft(&Request::default()).unwrap();
        draft.finish(&ImageFacts::default(), &[])
    }
}
