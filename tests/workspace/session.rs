//! A session without a container: its copy is kept in this process, and its agent is a script that
//! runs in the copy's directory.

use std::{path::PathBuf, thread};

use ramekin::{
    host::Host,
    store::Store,
    workspace::{
        Scope,
        copy::{
            Next, Original, Pace, Status, Synchroniser,
            pool::{self, Claim},
        },
    },
};

use crate::support::{Command, TestHost};

pub struct Session<'a> {
    host: &'a TestHost,
    pub synchroniser: Synchroniser,
    pub claim: Claim,
}

/// The workspace of `host`, as ramekin would open it.
pub fn original(host: &TestHost) -> Original {
    let machine = Host {
        env: [
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), host.home().into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]
        .into(),
        home: host.home(),
        current_dir: host.workspace().into(),
        ..Host::default()
    };
    let store = Store::open(&machine).unwrap();
    store.create().unwrap();
    Original::open(&machine, &store, host.workspace().into()).unwrap()
}

impl<'a> Session<'a> {
    #[track_caller]
    pub fn live(host: &'a TestHost, id: &str) -> Self {
        Self::start(host, id, false, &Scope::default())
    }

    #[track_caller]
    pub fn start(host: &'a TestHost, id: &str, isolated: bool, scope: &Scope) -> Self {
        let original = original(host);
        let request = pool::Request {
            session: id,
            isolated,
            scope,
            caches: &[],
        };
        let mut claim = pool::claim(&original, &request, &|_, _| ()).unwrap();
        let mut synchroniser = Synchroniser::open(original, claim.copy.clone()).unwrap();
        // In a container, a mount does this.
        synchroniser.history_inside = claim.copy.history();
        synchroniser.fill(false, &|_, _| ()).unwrap();
        synchroniser.copy.set_status(Status::Open).unwrap();
        claim.notices.extend(synchroniser.take_launch_notices());
        Self {
            host,
            synchroniser,
            claim,
        }
    }

    pub fn tree(&self) -> PathBuf {
        self.claim.copy.tree()
    }

    pub fn shell(&self, script: &str) -> Command {
        self.host.shell(script).dir(self.tree())
    }

    /// Runs a script as the agent, in which every command must succeed. Nothing crosses yet.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        self.shell(&format!("set -e\n{script}"))
            .run()
            .success()
            .raw_text()
    }

    /// Runs a script as the agent, and carries its changes.
    #[track_caller]
    pub fn inside(&mut self, script: &str) -> String {
        let output = self.run(script);
        self.settle();
        output
    }

    /// Runs a script as the user, and carries its changes.
    #[track_caller]
    pub fn outside(&mut self, script: &str) -> String {
        let output = super::sh(self.host, script);
        self.settle();
        output
    }

    /// Carries changes until there are none.
    #[track_caller]
    pub fn settle(&mut self) {
        self.synchroniser.look_everywhere();
        for _ in 0..20 {
            match self.synchroniser.round(Pace::Now).unwrap() {
                Next::Rest => return,
                Next::Again(pause) => thread::sleep(pause / 10),
            }
        }
        panic!(
            "the sides do not settle: {:?}",
            self.synchroniser.explain_pending()
        );
    }

    /// What waits for the user's yes.
    pub fn held(&self) -> Vec<String> {
        let mut held: Vec<_> = self
            .synchroniser
            .held()
            .iter()
            .map(ToString::to_string)
            .collect();
        held.dedup();
        held
    }

    #[track_caller]
    pub fn approve(&mut self) {
        self.synchroniser.approve(self.synchroniser.held(), false);
        self.settle();
    }

    /// Returns what the user is told.
    pub fn end(mut self) -> String {
        self.synchroniser.finish(true).join("\n")
    }
}
