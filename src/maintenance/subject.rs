//! The config that a maintenance command works from.

use crate::{
    error::{Error, Result},
    host::Host,
    plan::{Reason, Request, Resolver},
    store::Store,
    workspace::Workspace,
};

/// These commands work in any directory and ask nothing. Where no session could start without a
/// question, they use the user's own config in an empty directory.
pub struct Subject {
    pub resolver: Resolver,
    /// Why the current directory was passed over.
    pub passed_over: Option<Error>,
}

impl Subject {
    pub fn load(host: &Host, store: &Store, request: &Request) -> Result<Self> {
        store.create()?;
        let reason = if let Err(refusal) = Workspace::find(host, None) {
            refusal
        } else {
            let resolver = Resolver::load(host, store, None, None)?;
            match resolver.eligibility(request) {
                Ok(()) => {
                    return Ok(Self {
                        resolver,
                        passed_over: None,
                    });
                }
                Err(ineligible) if ineligible.reason == Reason::Unapproved => ineligible.error,
                Err(ineligible) => return Err(ineligible.error),
            }
        };
        let empty = store.probes().join("empty");
        fs_err::create_dir_all(&empty)?;
        let host = guarded(host);
        Ok(Self {
            resolver: Resolver::load(&host, store, None, Some(&empty))?,
            passed_over: Some(reason),
        })
    }
}

/// The host without the programs that an agent could have put in the current workspace.
pub(super) fn guarded(host: &Host) -> Host {
    // Outside a workspace, as at home, that would drop the user's own programs.
    Workspace::find(host, None)
        .map_or_else(|_| host.clone(), |workspace| host.outside(&workspace.root))
}
