//! KDL text to nodes that know where they stand.
//!
//! The kdl crate overflows its stack on long comments and deep nesting, takes exponential time on
//! `/-`, and recovers from an error by reading strings as code. So it never sees a file as written.
//! The guard checks the file's tokens, words the errors, and hands over a plain KDL v2 copy.

mod guard;
mod literal;
mod node;
mod problems;
mod source;
#[cfg(test)]
mod tests;
mod token;

use std::{ops::Range, sync::Arc};

use kdl::{KdlDocument, KdlNode, KdlValue};
pub use literal::quote;
pub use node::{Node, Value};
pub use problems::{Problems, Repair};
pub use source::{MAX_BYTES, Place, Source};

use crate::error::Result;

/// The nodes of a KDL v1 or v2 file. Reading goes on past a mistake wherever its meaning is plain,
/// so that one run finds them all.
pub fn parse(source: Source, problems: &mut Problems) -> Vec<Node> {
    let source = Arc::new(source);
    let nodes = read(&source, problems);
    problems.keep(nodes).unwrap_or_default()
}

fn read(source: &Arc<Source>, problems: &mut Problems) -> Result<Vec<Node>> {
    let copy = guard::check(source, problems)?;
    let document = KdlDocument::parse_v2(&copy.text)
        .map_err(|_| source.place(0..0).error("this file is not valid KDL"))?;
    let mut builder = Builder {
        source,
        spans: copy.spans.into_iter(),
    };
    Ok(builder.nodes(&document))
}

/// Pairs each name and value of the copy with its place in the file.
struct Builder<'a> {
    source: &'a Arc<Source>,
    spans: std::vec::IntoIter<Range<usize>>,
}

impl Builder<'_> {
    fn nodes(&mut self, document: &KdlDocument) -> Vec<Node> {
        let nodes = document.nodes().iter();
        nodes.map(|node| self.node(node)).collect()
    }

    fn node(&mut self, node: &KdlNode) -> Node {
        let name = self.value(node.name().value().into());
        let (mut args, mut properties) = (Vec::new(), Vec::new());
        for entry in node.entries() {
            let key = entry.name().map(|key| self.value(key.value().into()));
            let value = self.value(entry.value().clone());
            match key {
                Some(key) => properties.push((key, value)),
                None => args.push(value),
            }
        }
        Node {
            name,
            args,
            properties,
            children: node.children().map(|block| self.nodes(block)),
        }
    }

    fn value(&mut self, value: KdlValue) -> Value {
        let span = self.spans.next().unwrap_or_default();
        Value::new(value, self.source.place(span))
    }
}
