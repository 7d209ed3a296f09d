//! Layers and facts about the host, resolved to one [`Plan`]. Nothing here has side effects.

pub mod agent;
pub mod dockerfile;
mod model;
pub mod network;
mod prompt;
pub mod workspace;

pub use dockerfile::Dockerfile;
pub use model::*;
