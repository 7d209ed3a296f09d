//! Agent definitions: everything that differs from one agent to the next, as data.

mod model;

pub use model::*;
