//! git's state: each repository has a git directory of its own in the copy.
//!
//! The host's git never runs in that directory. ramekin reads its refs and its index as data, and
//! its objects reach the host only after `git index-pack` has checked them.

mod copy_repository;
pub mod decide;
mod directory;
pub mod history;
mod host_repository;
mod inbound;
mod index;
pub mod inspect;
mod lfs;
pub mod ref_names;
mod settings;
pub mod shared;
mod staged_secrets;
pub mod state;

pub use copy_repository::{CopyRepository, Found};
pub use directory::{Fingerprint, GitDir};
pub use host_repository::{HostRepository, HostState};
pub use inbound::Inbound;
pub use index::WorkTree;
