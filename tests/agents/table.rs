//! How to drive each built-in agent, and a host that is set up for one.

use std::{thread, time::Duration};

use crate::support::{Model, Proxy, Request, Server, Terminal, TestHost};

pub const KEY: &str = "sk-dummy-0123456789-abcdefghij-real";
pub const ANSWER: &str = "The work is finished.";

pub struct Row {
    pub name: &'static str,
    pub key: &'static str,
    pub api: &'static str,
    /// The profile's model, and the one that overrides it.
    pub models: [&'static str; 2],
    /// Relative to the home directory.
    pub memory: &'static str,
    pub login: &'static str,
    /// On the screen once the agent takes a prompt.
    pub ready: &'static str,
    pub resume: &'static [&'static str],
}

pub const PI: Row = Row {
    name: "pi",
    key: "ANTHROPIC_API_KEY",
    api: "api.anthropic.com",
    models: ["anthropic/claude-haiku-4-5", "anthropic/claude-sonnet-4-5"],
    memory: ".pi/agent/AGENTS.md",
    login: ".pi/agent/auth.json",
    ready: "(main)",
    resume: &["--continue"],
};

pub const CLAUDE: Row = Row {
    name: "claude",
    key: "ANTHROPIC_API_KEY",
    api: "api.anthropic.com",
    models: ["mock-first", "mock-second"],
    memory: ".claude/CLAUDE.md",
    login: ".claude/.credentials.json",
    ready: "bypass permissions on",
    resume: &["--continue"],
};

pub const CODEX: Row = Row {
    name: "codex",
    key: "OPENAI_API_KEY",
    api: "api.openai.com",
    models: ["mock-first", "mock-second"],
    memory: ".codex/AGENTS.md",
    login: ".codex/auth.json",
    ready: "mock-second",
    resume: &["resume", "--last"],
};

pub const GEMINI: Row = Row {
    name: "gemini",
    key: "GEMINI_API_KEY",
    api: "generativelanguage.googleapis.com",
    models: ["mock-first", "mock-second"],
    memory: ".gemini/GEMINI.md",
    login: ".gemini/oauth_creds.json",
    ready: "Type your message",
    resume: &["--resume", "latest"],
};

pub const OPENCODE: Row = Row {
    name: "opencode",
    key: "ANTHROPIC_API_KEY",
    api: "api.anthropic.com",
    models: ["anthropic/claude-haiku-4-5", "anthropic/claude-sonnet-4-5"],
    memory: ".config/opencode/AGENTS.md",
    login: ".local/share/opencode/auth.json",
    ready: "Ask anything",
    resume: &["--continue"],
};

/// A user with this agent selected, its key in their shell, and a model behind their proxy.
pub struct Scene {
    pub host: TestHost,
    pub proxy: Proxy,
    pub api: Server,
}

impl Row {
    pub fn scene(&self, model: Model) -> Scene {
        let Self {
            name,
            models: [first, _],
            ..
        } = self;
        let proxy = Proxy::start();
        let config = format!(
            r#"profile "mine" {{ agent "{name}"; args "--model" "{first}" }}
            profile "mine""#
        );
        Scene {
            host: TestHost::new()
                .behind(&proxy)
                .env(self.key, KEY)
                .user_config(config),
            api: model.key(KEY).serve(&proxy, &[self.api]),
            proxy,
        }
    }
}

impl Scene {
    #[track_caller]
    pub fn last_turn(&self) -> Request {
        self.api
            .turns()
            .pop()
            .expect("no request reached the model")
    }
}

/// Types a prompt, and waits for the answer. A dialog would take the keys, so none may be showing.
#[track_caller]
pub fn converse(terminal: &mut Terminal, ready: &str, prompt: &str) {
    terminal.wait_for(ready).send(prompt).wait_for(prompt);
    // Agents take an Enter that comes right behind other keys for a part of a paste.
    thread::sleep(Duration::from_millis(500));
    terminal.send("\r").wait_for(ANSWER);
}
