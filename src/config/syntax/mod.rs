//! KDL text to nodes that know where they stand.
//!
//! The kdl crate overflows its stack on long comments and deep nesting, takes exponential time on
//! `/-`, recovers from an error by reading strings as code, and would cost a launch more time than
//! all the rest of planning. So it reads only single values, and the tests hold the rest to it.

mod literal;
mod node;
mod parser;
mod problems;
mod source;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;

pub use literal::quote;
pub use node::{Node, Value};
pub use problems::{Problems, Repair};
pub use source::{MAX_BYTES, Place, Source};

/// The nodes of a KDL v1 or v2 file. Reading goes on past a mistake wherever its meaning is plain,
/// so that one run finds them all.
pub fn parse(source: Source, problems: &mut Problems) -> Vec<Node> {
    let nodes = parser::read(&Arc::new(source), problems);
    problems.keep(nodes).unwrap_or_default()
}
