//! KDL text to typed layers, every value with its origin.

mod agent;
mod network;
mod origin;

pub use agent::Agent;
pub use network::{HostPattern, NetworkMode, PortMapping, Secret, SecretSource};
pub use origin::{Layer, Origin, Setting};
