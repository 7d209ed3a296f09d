//! Layers and facts about the host, resolved to one [`Plan`]. Nothing here has side effects.

mod model;

pub use model::*;
