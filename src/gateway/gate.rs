//! Admitting a connection: by rule, or else by asking the user.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::{Mutex, mpsc, watch},
    time::timeout,
};

use super::{
    index,
    log::{Log, Metered, Verdict},
    question::{Answer, Attendance, Question},
    refusal::Refusal,
    report::Report,
    rules::{Permit, Rules, Ruling},
    upstream::{DialError, Route, Traffic, Upstream},
};
use crate::config::{Allowed, Answers, Endpoint, HostPattern, Scope};

/// How long a connection is held for an answer.
pub const PATIENCE: Duration = Duration::from_mins(2);
/// Beyond this many hosts at once, new ones are refused unasked.
const MOST_WAITING: usize = 32;

struct State {
    rules: Rules,
    attendance: Attendance,
    /// Each host being asked about, with a number that tells its question from a later one.
    waiting: BTreeMap<HostPattern, u64>,
    asked: u64,
    declined: BTreeSet<HostPattern>,
}

/// The last host that the user said yes to, which may be a package index.
struct Yes {
    endpoint: Endpoint,
    scope: Option<Scope>,
}

pub struct Gate {
    pub upstream: Upstream,
    pub log: Arc<Log>,
    pub report: Report,
    answers: Answers,
    state: watch::Sender<State>,
    questions: mpsc::UnboundedSender<Question>,
    /// Held while a question is open, so that there is one at a time.
    turn: Mutex<Option<Yes>>,
}

impl Gate {
    pub fn new(
        rules: Rules,
        answers: Answers,
        upstream: Upstream,
        log: Log,
        report: Report,
        questions: mpsc::UnboundedSender<Question>,
    ) -> Self {
        let state = State {
            rules,
            attendance: Attendance::default(),
            waiting: BTreeMap::new(),
            asked: 0,
            declined: BTreeSet::new(),
        };
        let gate = Self {
            upstream,
            log: Arc::new(log),
            report,
            answers,
            state: watch::Sender::new(state),
            questions,
            turn: Mutex::default(),
        };
        gate.read_saved_answers();
        gate
    }

    pub fn set_attendance(&self, attendance: Attendance) {
        self.state
            .send_modify(|state| state.attendance = attendance);
    }

    pub fn allow(&self, allowed: Allowed) {
        self.state.send_modify(|state| state.rules.allow(allowed));
    }

    pub fn waiting(&self) -> Vec<HostPattern> {
        self.state.borrow().waiting.keys().cloned().collect()
    }

    pub fn judge(&self, endpoint: &Endpoint) -> Ruling {
        self.state.borrow().rules.judge(endpoint)
    }

    /// Connects to `endpoint` if it is allowed. Nothing is looked up before that is settled.
    pub async fn open(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        traffic: Traffic,
    ) -> Result<(Metered, Route), Refusal> {
        let permit = self.admit(endpoint).await?;
        let rule = permit.rule.to_string();
        match self.upstream.dial(endpoint, permit.private, traffic).await {
            Ok(dialled) => {
                self.report.reached(endpoint);
                Ok((
                    self.log.meter(dialled.connection, endpoint, rule),
                    dialled.route,
                ))
            }
            Err(DialError::Private) => {
                Err(self.refuse(endpoint, Verdict::Private, Some(&permit.rule)))
            }
            Err(DialError::Io(cause)) => {
                self.log.record(endpoint, Verdict::Failed, Some(rule));
                Err(Refusal::failed(endpoint, cause))
            }
        }
    }

    async fn admit(self: &Arc<Self>, endpoint: &Endpoint) -> Result<Permit, Refusal> {
        if self.judge(endpoint) == Ruling::Unknown && !endpoint.is_loopback() {
            self.read_saved_answers();
            self.hold(endpoint).await;
        }
        match self.judge(endpoint) {
            Ruling::Allowed(permit) => Ok(permit),
            Ruling::Denied(rule) => Err(self.refuse(endpoint, Verdict::Denied, Some(&rule))),
            Ruling::Telemetry(rule) => Err(self.refuse(endpoint, Verdict::Telemetry, Some(&rule))),
            Ruling::Unknown => Err(self.refuse(endpoint, Verdict::Refused, None)),
        }
    }

    fn refuse(&self, endpoint: &Endpoint, verdict: Verdict, rule: Option<&HostPattern>) -> Refusal {
        let refusal = Refusal::by_rules(endpoint, verdict);
        self.log
            .record(endpoint, verdict, rule.map(HostPattern::to_string));
        self.report.refused(endpoint, verdict);
        refusal
    }

    /// Another session may have saved an answer since this one started.
    fn read_saved_answers(&self) {
        // Resolving the plan has reported a damaged file already.
        for allowed in Scope::ALL
            .into_iter()
            .flat_map(|scope| self.answers.list(scope))
            .flatten()
        {
            self.allow(allowed);
        }
    }

    /// Waits for the question about `endpoint`, and puts it if nobody has yet.
    async fn hold(self: &Arc<Self>, endpoint: &Endpoint) {
        let rule = HostPattern::from(endpoint);
        let mut number = None;
        self.state.send_modify(|state| {
            let askable = state.attendance != Attendance::Nobody
                && !state.declined.contains(&rule)
                && state.waiting.len() < MOST_WAITING;
            if askable && !state.waiting.contains_key(&rule) {
                state.asked += 1;
                state.waiting.insert(rule.clone(), state.asked);
                // Its own task, since a client that gives up and tries again must not take the
                // question off the screen.
                tokio::spawn(self.clone().settle(endpoint.clone()));
            }
            number = state.waiting.get(&rule).copied();
        });
        if number.is_some() {
            self.until(|state| state.waiting.get(&rule).copied() != number)
                .await;
        }
    }

    async fn settle(self: Arc<Self>, endpoint: Endpoint) {
        let moot = self.until(|state| {
            state.attendance == Attendance::Nobody
                || state.rules.judge(&endpoint) != Ruling::Unknown
        });
        tokio::select! {
            biased;
            () = moot => {}
            _ = timeout(PATIENCE, self.ask(&endpoint)) => {}
        }
        self.state.send_modify(|state| {
            state.waiting.remove(&HostPattern::from(&endpoint));
        });
    }

    async fn ask(&self, endpoint: &Endpoint) {
        let mut unexplored = self.turn.lock().await;
        if let Some(yes) = unexplored.take() {
            let named = index::download_host(&self.upstream, &yes.endpoint).await;
            if let Some(allowed) = named.filter(|allowed| !allowed.host.matches(&yes.endpoint)) {
                self.report.note(format!(
                    "allowed {} too: {} names it for downloads",
                    allowed.host, yes.endpoint.host
                ));
                self.grant(allowed, yes.scope);
            }
        }
        if self.judge(endpoint) != Ruling::Unknown {
            return;
        }
        let rule = HostPattern::from(endpoint);
        let (question, answer) = Question::new(rule.clone());
        // If nobody takes questions this one is dropped, which is a no.
        let _ = self.questions.send(question);
        let scope = match answer.await {
            Ok(Answer::Session) => None,
            Ok(Answer::Workspace) => Some(Scope::Workspace),
            Ok(Answer::Everywhere) => Some(Scope::Everywhere),
            Ok(Answer::No) => {
                return self
                    .state
                    .send_modify(|state| state.declined.extend([rule]));
            }
            Err(_) => return,
        };
        if !matches!(endpoint.port, 22 | 80) {
            *unexplored = Some(Yes {
                endpoint: endpoint.clone(),
                scope,
            });
        }
        self.grant(rule.into(), scope);
    }

    fn grant(&self, allowed: Allowed, scope: Option<Scope>) {
        if let Some(Err(error)) = scope.map(|scope| self.answers.save(scope, &allowed)) {
            self.report.note(format!(
                "{} was allowed for this session only: {error}",
                allowed.host
            ));
        }
        self.allow(allowed);
    }

    async fn until(&self, done: impl FnMut(&State) -> bool) {
        // This cannot fail, since the gate holds the sender.
        let _ = self.state.subscribe().wait_for(done).await;
    }
}
