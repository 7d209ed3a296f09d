//! Layers and facts about the host, resolved to one [`Plan`]. Resolving has no side effects.

pub mod agent;
mod aliases;
mod approval;
mod aws_directory;
mod choice;
pub mod dockerfile;
mod eligibility;
mod grants;
mod masks;
pub mod matching;
mod model;
mod mounts;
pub mod network;
mod prompt;
mod resolver;
pub mod workspace;

pub use approval::{Approvals, unapproved};
pub use dockerfile::Dockerfile;
pub use eligibility::{Ineligible, Reason, check_source};
pub use model::*;
pub use resolver::{Frozen, Request, Resolver, resolve};

pub use crate::config::{HOME, Service, Variable};
