//! Reading a `headless` node.

use super::{Headless, Selector, document, parse};
use crate::{
    config::syntax::{Node, Value},
    error::Result,
};

pub(super) fn read(node: &Node) -> Result<Headless> {
    let mut headless = Headless::default();
    for arg in &node.only_properties(&[])?.args {
        headless.args.push(arg.string()?.into());
    }
    for child in node.children() {
        match child.name() {
            "env" => parse::env(child, &mut headless.env)?,
            "answer" => headless.answer = Some(selector(child)?),
            "failure" => headless.failures.push(selector(child)?),
            "usage" => {
                child.at_most(0)?;
                let shared = conditions(child)?;
                for count in child.children() {
                    let mut selector = selector(count)?;
                    selector.when.extend(shared.iter().cloned());
                    headless.usage.insert(count.name().into(), selector);
                }
            }
            _ => return Err(child.unknown(&["env", "answer", "failure", "usage"])),
        }
    }
    Ok(headless)
}

fn selector(node: &Node) -> Result<Selector> {
    node.no_block()?.first()?;
    Ok(Selector {
        pointers: document::pointers(&node.args)?,
        when: conditions(node)?,
    })
}

fn conditions(node: &Node) -> Result<Vec<(String, String)>> {
    let condition = |(pointer, value): &(Value, Value)| {
        Ok((document::pointer(pointer)?, value.as_typed()?.into()))
    };
    node.properties.iter().map(condition).collect()
}
