//! Which role suits a task, going by its verb, its keywords and the workspace's files.

use std::{cell::LazyCell, cmp::Reverse, path::PathBuf};

use serde::Serialize;

use crate::{
    config::{Config, Family, Role, Setting},
    error::{Error, Kind, Result},
};

/// The task's own verb outweighs its object, so "fix the diff command" is no review.
const MAIN_VERB: u32 = 4;
/// A light verb, or one that the task does not start with.
const WEAK_VERB: u32 = 2;
/// A second verb.
const OTHER_VERB: u32 = 1;
const KEYWORD: u32 = 2;
/// Added once if a keyword is what the verb acts on.
const OBJECT: u32 = 1;
/// Added if the workspace has one of the role's files, and taken off if it has none.
const FILES: u32 = 2;
const THRESHOLD: u32 = 2;

/// A long list of keywords must not win by its length.
const KEYWORDS_COUNTED: usize = 3;
/// How many words after the verb may be its object.
const OBJECT_REACH: usize = 4;
/// What follows is a pasted log or diff, not the request.
const WORDS_READ: usize = 200;

/// Verbs that leave the meaning to their object: "write a test", "write a plan".
const LIGHT_VERBS: [&str; 5] = ["create", "draft", "make", "update", "write"];

/// What people say before they get to the verb.
const OPENERS: [&str; 22] = [
    "and", "can", "could", "d", "first", "go", "help", "hey", "i", "just", "let", "like", "me",
    "need", "now", "please", "s", "to", "want", "we", "would", "you",
];

#[derive(Clone, Debug, Serialize)]
pub struct Match {
    pub role: String,
    pub score: u32,
    pub reasons: Vec<String>,
}

/// The roles that suit `task`, best first. It fails if none does. `files` lists the workspace, and
/// is called only if a role that could win asks about them.
pub(super) fn rank(
    config: &Config,
    task: &str,
    files: impl FnOnce() -> Vec<PathBuf>,
) -> Result<Vec<Match>> {
    let names = config.names(Family::Role).into_iter();
    let roles: Vec<_> = names.filter_map(|name| config.role(name).ok()).collect();
    let task = Task::new(task, &roles);
    let files = LazyCell::new(files);
    let mut ranked: Vec<_> = roles
        .iter()
        .filter_map(|role| {
            let mut found = task.score(role)?;
            if !role.files.is_empty() {
                weigh_files(&mut found, role, &files);
            }
            Some((found, role.ancestors.len()))
        })
        .collect();
    // A child that adds no evidence of its own yields to its parent.
    ranked.sort_by_key(|(found, depth)| (Reverse(found.score), *depth));
    if ranked.is_empty() {
        return Err(no_match());
    }
    Ok(ranked.into_iter().map(|(found, _)| found).collect())
}

fn no_match() -> Error {
    Kind::NoMatch
        .error("no match: no role suits this task")
        .hint("start with a verb, as in \"review the last commit\", or name a role from `ramekin role list`")
}

struct Task {
    words: Vec<String>,
    /// Where the first verb that any role knows stands.
    verb_at: Option<usize>,
    /// Where the request starts, past any courtesies.
    start: usize,
}

impl Task {
    fn new(text: &str, roles: &[Role]) -> Self {
        let prose = text.split_whitespace().take(WORDS_READ);
        let prose = prose.filter(|token| !is_path(token));
        let words: Vec<_> = prose.flat_map(words).take(WORDS_READ).collect();
        let is_opener = |word: &&String| OPENERS.contains(&word.as_str());
        let mut task = Self {
            start: words.iter().take_while(is_opener).count(),
            verb_at: None,
            words,
        };
        let verbs = roles.iter().flat_map(|role| &role.verbs);
        task.verb_at = verbs
            .filter_map(|verb| task.find(&verb.value, is_form_of_verb))
            .min();
        task
    }

    /// Where `phrase` first stands.
    fn find(&self, phrase: &str, is_form: fn(&str, &str) -> bool) -> Option<usize> {
        let phrase: Vec<_> = words(phrase).collect();
        let fits = |window: &[String]| {
            let mut pairs = window.iter().zip(&phrase);
            pairs.all(|(typed, base)| is_form(typed, base))
        };
        let length = Some(phrase.len()).filter(|length| *length > 0)?;
        self.words.windows(length).position(fits)
    }

    /// The hints that the task has, in its own order.
    fn hits<'a>(
        &self,
        hints: &'a [Setting<String>],
        is_form: fn(&str, &str) -> bool,
    ) -> Vec<(usize, &'a str)> {
        let hints = hints.iter().map(|hint| hint.value.as_str());
        let mut found: Vec<_> = hints
            .filter_map(|hint| Some((self.find(hint, is_form)?, hint)))
            .collect();
        found.sort_unstable();
        found
    }

    fn score(&self, role: &Role) -> Option<Match> {
        let (mut score, mut reasons) = (0, Vec::new());
        let verb = self.hits(&role.verbs, is_form_of_verb).first().copied();
        if let Some((at, verb)) = verb {
            score += match Some(at) == self.verb_at {
                true if at <= self.start && !LIGHT_VERBS.contains(&verb) => MAIN_VERB,
                true => WEAK_VERB,
                false => OTHER_VERB,
            };
            reasons.push(format!("verb `{verb}`"));
        }
        let mut keywords = self.hits(&role.keywords, is_form_of_noun);
        // One word counts once, as whichever says more.
        keywords.retain(|(at, _)| Some(*at) != self.verb_at || *at > self.start || verb.is_none());
        keywords.truncate(KEYWORDS_COUNTED);
        let object = self.start + 1..=self.start + OBJECT_REACH;
        if keywords.iter().any(|(at, _)| object.contains(at)) {
            score += OBJECT;
        }
        for (_, keyword) in keywords {
            score += KEYWORD;
            reasons.push(format!("keyword `{keyword}`"));
        }
        (score >= THRESHOLD).then(|| Match {
            role: role.name.clone(),
            score,
            reasons,
        })
    }
}

/// Whether `token` is a path, a URL, a file's name or an identifier, and so no part of the prose.
fn is_path(token: &str) -> bool {
    let inner = token.trim_end_matches(|last: char| !last.is_alphanumeric() && last != '/');
    inner.contains(['/', '\\', '.', '_']) || inner.contains("::")
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|character: char| !character.is_alphanumeric());
    parts.filter(|part| !part.is_empty()).map(str::to_lowercase)
}

/// "reviews" and "changes" are mostly nouns, so only the base and the `-ing` form count.
fn is_form_of_verb(typed: &str, base: &str) -> bool {
    let is_stem = |stem: &str| {
        let doubled = stem.strip_prefix(base);
        stem == base.trim_end_matches('e') || doubled.is_some_and(|extra| base.ends_with(extra))
    };
    typed == base || typed.strip_suffix("ing").is_some_and(is_stem)
}

fn is_form_of_noun(typed: &str, base: &str) -> bool {
    let stems = typed.strip_suffix("ies").zip(base.strip_suffix('y'));
    matches!(typed.strip_prefix(base), Some("" | "s" | "es"))
        || stems.is_some_and(|(typed, base)| typed == base)
}

fn weigh_files(found: &mut Match, role: &Role, files: &[PathBuf]) {
    let is_present = |pattern: &&Setting<String>| {
        globset::Glob::new(pattern.value.trim_end_matches('/')).is_ok_and(|glob| {
            let glob = glob.compile_matcher();
            let is_named =
                |file: &PathBuf| file.file_name().is_some_and(|name| glob.is_match(name));
            files
                .iter()
                .any(|file| glob.is_match(file) || is_named(file))
        })
    };
    if let Some(pattern) = role.files.iter().find(is_present) {
        found.score += FILES;
        found.reasons.push(format!("file `{}`", pattern.value));
    } else {
        found.score = found.score.saturating_sub(FILES);
        found.reasons.push("none of its files".into());
    }
}
