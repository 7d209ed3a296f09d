//! One prompt, run with nobody watching.

mod answer;
mod input;
mod scratch;

pub use answer::{Answer, Report, ask, tail};
pub use input::{Input, MAX_PROMPT_BYTES, Stdin};
pub use scratch::Scratch;
