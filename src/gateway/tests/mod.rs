//! The gateway over in-memory streams, with a network that exists only in the test.

mod fixture;
mod parsing;
mod proxying;
mod questions;
mod rules;
mod scrubbing;
mod secrets;
mod tunnel;
