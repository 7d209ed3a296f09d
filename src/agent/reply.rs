//! Reading what a headless run printed.

use std::collections::BTreeMap;

use serde_json::{Deserializer, Value};

use crate::config::{
    Agent,
    agent::{Headless, Selector, document},
};

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Reply {
    pub answer: String,
    /// Counts by name: `input_tokens` (cached ones included) and `output_tokens` for the built-in
    /// agents. Empty if the agent reports none.
    pub usage: BTreeMap<String, u64>,
    /// Why the run failed, which it may have done even with status 0.
    pub failure: Option<String>,
}

impl Reply {
    pub fn parse(agent: &Agent, stdout: &str, exit_code: u8) -> Self {
        let plain = Headless::default();
        let headless = agent.headless.as_ref().unwrap_or(&plain);
        let mut reply = Self::default();
        let mut answer = None;
        for record in records(stdout) {
            let text = headless
                .answer
                .as_ref()
                .and_then(|answer| text(answer, &record));
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                // An answer after a failure means that a retry worked.
                (answer, reply.failure) = (Some(text), None);
            }
            if let Some(failure) = failure(headless, &record) {
                reply.failure = Some(failure);
            }
            for (name, selector) in &headless.usage {
                for count in select(selector, &record)
                    .into_iter()
                    .filter_map(Value::as_u64)
                {
                    let total = reply.usage.entry(name.clone()).or_default();
                    *total = total.saturating_add(count);
                }
            }
        }
        if headless.answer.is_none() {
            answer = Some(stdout.into());
        }
        let name = &agent.name;
        reply.failure = reply.failure.or_else(|| match (exit_code, &answer) {
            (0, Some(_)) => None,
            (0, None) => Some(format!("{name} ended without an answer")),
            _ => Some(format!("{name} exited with status {exit_code}")),
        });
        reply.answer = answer.unwrap_or_default();
        reply
    }
}

/// The JSON values that start at the beginning of a line, whatever else is printed between them.
fn records(stdout: &str) -> impl Iterator<Item = Value> {
    let mut rest = stdout;
    let values = std::iter::from_fn(move || {
        while !rest.is_empty() {
            let mut stream = Deserializer::from_str(rest).into_iter();
            if rest.starts_with(['{', '['])
                && let Some(Ok(value)) = stream.next()
            {
                rest = &rest[stream.byte_offset()..];
                return Some(value);
            }
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        }
        None
    });
    values.flat_map(|value| match value {
        Value::Array(records) => records,
        record => vec![record],
    })
}

fn applies(selector: &Selector, record: &Value) -> bool {
    selector.when.iter().all(|(pointer, wanted)| {
        document::find(record, pointer)
            .into_iter()
            .any(|found| match found {
                Value::String(text) => text == wanted,
                other => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *other),
            })
    })
}

fn select<'a>(selector: &Selector, record: &'a Value) -> Vec<&'a Value> {
    let pointers = selector
        .pointers
        .iter()
        .filter(|_| applies(selector, record));
    pointers
        .flat_map(|pointer| document::find(record, pointer))
        .collect()
}

fn text(selector: &Selector, record: &Value) -> Option<String> {
    let found = select(selector, record).into_iter();
    let parts: Vec<_> = found.filter_map(Value::as_str).collect();
    (!parts.is_empty()).then(|| parts.join("\n"))
}

/// A record that meets a failure's conditions is one even if it gives no reason.
fn failure(headless: &Headless, record: &Value) -> Option<String> {
    headless.failures.iter().find_map(|selector| {
        let marked = !selector.when.is_empty() && applies(selector, record);
        text(selector, record).or_else(|| marked.then(|| "the model call failed".into()))
    })
}
