//! From a launch and a prompt to an answer, or the reason that there is none.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    agent::Reply,
    error::{Kind, Result},
    session::{Captured, Launch},
};

/// How much of a program's last words a message quotes.
const TAIL_LINES: usize = 60;
const TAIL_BYTES: usize = 8 * 1024;

pub struct Answer {
    /// An agent that prints its answer bare may print any bytes.
    pub bytes: Vec<u8>,
    pub report: Report,
}

/// Who gave an answer, and what it took.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Report {
    pub profile: String,
    pub agent: String,
    pub role: Option<String>,
    pub exit_code: u8,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<String, u64>,
}

/// Runs a headless launch on `prompt`. `notify` gets all that the user should read besides.
pub fn ask(
    launch: Launch,
    prompt: &str,
    timeout: Option<Duration>,
    notify: &dyn Fn(&str),
) -> Result<Answer> {
    let plan = launch.plan();
    let (agent, profile) = (plan.agent.clone(), plan.profile.value.clone());
    let role = plan.role.as_ref().map(|role| role.value.clone());
    let started = Instant::now();
    let Captured {
        ending,
        stdout,
        stderr,
    } = launch.capture(prompt.as_bytes(), timeout, notify)?;
    let duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    for notice in &ending.notices {
        notify(notice);
    }

    let remarks = tail(&stderr);
    let pass_on_remarks = || {
        if !remarks.is_empty() {
            notify(&format!("{} said:\n{remarks}", agent.name));
        }
    };
    let exit_code = ending.result.inspect_err(|_| pass_on_remarks())?;
    let reply = Reply::parse(&agent, &String::from_utf8_lossy(&stdout), exit_code);
    let is_bare = (agent.headless.iter()).all(|headless| headless.answer.is_none());
    if let Some(reason) = reply.failure {
        let printed = if is_bare {
            tail(&stdout)
        } else {
            String::new()
        };
        let parts = [tail(reason.as_bytes()), printed, remarks];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        return Err(Kind::AgentFailed
            .error(format!("no answer from `{profile}`: {}", parts.join("\n")))
            .hint(format!(
                "`ramekin -p {profile}` starts the agent on a terminal, where you can log in or look into it"
            ))
            .status(exit_code.max(1)));
    }
    pass_on_remarks();
    Ok(Answer {
        bytes: if is_bare { stdout } else { reply.answer.into() },
        report: Report {
            profile,
            agent: agent.name,
            role,
            exit_code,
            duration_ms,
            usage: reply.usage,
        },
    })
}

/// The end of `output`, short enough for a message or a prompt.
pub fn tail(output: &[u8]) -> String {
    let output = output.trim_ascii_end();
    let end = &output[output.len().saturating_sub(TAIL_BYTES)..];
    let start = memchr::memrchr_iter(b'\n', end).nth(TAIL_LINES - 1);
    let kept = &end[start.map_or(0, |newline| newline + 1)..];
    let mark = if kept.len() < output.len() {
        "[...]\n"
    } else {
        ""
    };
    format!("{mark}{}", String::from_utf8_lossy(kept))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_bounded_in_lines_and_bytes_and_says_when_it_is_cut() {
        assert_eq!(tail(b"one\ntwo\n"), "one\ntwo");
        let lines = "early\n".to_owned() + &"late\n".repeat(TAIL_LINES);
        let expected = lines.replace("early", "[...]");
        assert_eq!(tail(lines.as_bytes()), expected.trim_end());
        assert_eq!(tail(&vec![b'x'; 1 << 20]).len(), TAIL_BYTES + 6);
    }
}
