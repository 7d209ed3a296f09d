//! A model that runs one shell command and then answers, in whichever protocol it is asked.

use serde_json::{Value, json};

use super::protocol::{Protocol, Turn};
use super::{Proxy, Reply, Request, Server};

type Check = Box<dyn Fn(&Request) -> bool + Send + Sync>;
type Answer = Box<dyn Fn(&Request) -> String + Send + Sync>;

/// It keeps no state: it calls the shell tool if one is offered and the conversation holds no
/// tool result yet, and otherwise answers. That serves agents' side requests too.
#[must_use]
pub struct Model {
    command: Option<String>,
    answer: Answer,
    accepts: Check,
    stalls: Check,
}

impl Model {
    pub fn answering(text: &str) -> Self {
        let text = text.to_owned();
        Self::answering_with(move |_| text.clone())
    }

    pub fn answering_with(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> Self {
        Self {
            command: None,
            answer: Box::new(answer),
            accepts: Box::new(|_| true),
            stalls: Box::new(|_| false),
        }
    }

    /// Answers 401 to everything.
    pub fn unauthorized() -> Self {
        Self::answering("").accepting(|_| false)
    }

    /// Has the agent run `command` before the answer.
    pub fn after_running(mut self, command: &str) -> Self {
        self.command = Some(command.to_owned());
        self
    }

    /// Answers 401 unless the request carries this API key or bearer token.
    pub fn key(self, key: &str) -> Self {
        let key = key.to_owned();
        self.accepting(move |request| request.key() == Some(&key))
    }

    /// Answers 401 unless the request has a valid AWS signature by this key.
    pub fn aws_key(self, id: &'static str, secret: &'static str) -> Self {
        self.accepting(move |request| request.is_signed_by(id, secret))
    }

    pub fn accepting(mut self, check: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        self.accepts = Box::new(check);
        self
    }

    /// Never finishes the reply to a request that passes `check`.
    pub fn stalling(mut self, check: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        self.stalls = Box::new(check);
        self
    }

    /// Serves plain HTTP on loopback.
    pub fn start(self) -> Server {
        Server::http(move |request| self.reply(request))
    }

    /// Serves `https://NAME` for each name, to a host that is behind `proxy`.
    pub fn serve(self, proxy: &Proxy, names: &[&str]) -> Server {
        proxy.https(names, move |request| self.reply(request))
    }

    pub fn reply(&self, request: &Request) -> Reply {
        if request.header("upgrade").is_some() {
            // Codex tries a WebSocket first, and this status makes it fall back at once.
            return failure(426, "upgrade_error", "no WebSockets here");
        }
        let Some(protocol) = Protocol::of(request) else {
            return failure(404, "not_found_error", "no such endpoint");
        };
        if !(self.accepts)(request) {
            return failure(401, "authentication_error", "invalid API key");
        }
        if (self.stalls)(request) {
            return Reply::stalled();
        }
        let body = request.json();
        let call = self.command.as_ref().filter(|_| !holds_tool_result(&body));
        let turn = call.and_then(|command| shell_call(&body, command));
        protocol.reply(
            &turn.unwrap_or_else(|| Turn::Text((self.answer)(request))),
            request,
        )
    }
}

impl Request {
    /// The API key or bearer token.
    pub fn key(&self) -> Option<&str> {
        self.header("x-api-key")
            .or(self.header("x-goog-api-key"))
            .or_else(|| self.header("authorization")?.strip_prefix("Bearer "))
    }

    /// The model that was asked for, if this is a request to one.
    pub fn model(&self) -> Option<String> {
        let in_path = match Protocol::of(self)? {
            Protocol::Gemini => self.path.split_once("/models/")?.1.split_once(':')?.0,
            Protocol::Converse | Protocol::Invoke => self.path.split('/').nth_back(1)?,
            _ => return self.json()["model"].as_str().map(str::to_owned),
        };
        Some(
            url::form_urlencoded::parse(in_path.as_bytes())
                .next()?
                .0
                .into_owned(),
        )
    }

    /// Whether any string in the JSON body has `text` in it.
    pub fn mentions(&self, text: &str) -> bool {
        any_part(&self.json(), &|part| {
            part.as_str().is_some_and(|string| string.contains(text))
        })
    }
}

impl Server {
    /// The requests that offered the model a shell: the conversation, without side requests.
    pub fn turns(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|request| shell_call(&request.json(), "").is_some());
        requests
    }
}

fn failure(status: u16, kind: &str, message: &str) -> Reply {
    let error = json!({"type": kind, "code": status, "message": message});
    Reply::json(&json!({"type": "error", "error": error, "message": message})).status(status)
}

fn any_part(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| any_part(item, test)),
            Value::Object(fields) => fields.values().any(|field| any_part(field, test)),
            _ => false,
        }
}

fn holds_tool_result(body: &Value) -> bool {
    any_part(body, &|part| {
        let kind = part["type"].as_str().unwrap_or_default();
        kind == "tool_result"
            || kind.ends_with("_call_output")
            || part["role"] == "tool"
            || part["functionResponse"].is_object()
            || part["toolResult"].is_object()
    })
}

fn shell_call(body: &Value, command: &str) -> Option<Turn> {
    let offers = |name: &str| any_part(body, &|part| part["name"] == name);
    let tools = [
        ("bash", "command"),
        ("Bash", "command"),
        ("run_shell_command", "command"),
        ("exec_command", "cmd"),
    ];
    if let Some((name, parameter)) = tools.into_iter().find(|(name, _)| offers(name)) {
        let input = json!({parameter: command});
        return Some(Turn::Call { name, input });
    }
    // Codex's own models get one tool, which takes JavaScript.
    let script = format!(
        "text(await tools.exec_command({}));",
        json!({"cmd": command})
    );
    offers("exec").then(|| Turn::Call {
        name: "exec",
        input: script.into(),
    })
}
