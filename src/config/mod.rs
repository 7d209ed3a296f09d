//! KDL text to typed layers, every value with its origin.

pub mod agent;
mod network;
mod origin;
pub mod syntax;

pub use agent::Agent;
pub use network::*;
pub use origin::{Layer, Origin, Setting};
