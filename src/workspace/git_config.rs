//! git's settings, and which of them may enter a container.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use super::{git::Git, paths};
use crate::{
    error::{Kind, Result},
    host::Host,
};

/// Preferences that name no program, path or secret, so that they mean the same in a container.
const PORTABLE: &str = "user.name user.email author.* committer.* init.defaultbranch \
    core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.commentchar \
    core.abbrev color.* advice.* pull.* push.default push.followtags fetch.prune rebase.* \
    rerere.* merge.ff merge.conflictstyle diff.algorithm diff.renames diff.colormoved \
    branch.sort tag.sort log.date commit.verbose commit.cleanup format.signoff";

const SECRET: &str = "*.extraheader *.smtppass imap.pass *token *password *secret *apikey";

/// What relies on the host's programs or files.
const HOST_ONLY: &str = "credential.* gpg.* *.gpgsign tag.forcesignannotated user.signingkey \
    core.askpass core.sshcommand core.fsmonitor core.excludesfile *.cookiefile *.sslkey \
    *.sslcert *.proxy";

/// Commands with no option that runs a program.
const HARMLESS_COMMANDS: &str =
    "add branch checkout commit diff log reset restore show stash status switch tag";

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Entry {
    /// As git prints it: lower case but for the subsection.
    pub key: String,
    pub value: String,
    pub file: PathBuf,
    /// Whether the repository set it, and not the user or the system.
    pub local: bool,
}

impl Entry {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            ..Self::default()
        }
    }

    /// One item of `git config --list -z`.
    pub fn parse(item: &[u8]) -> Self {
        let item = String::from_utf8_lossy(item);
        let (key, value) = item.split_once('\n').unwrap_or((&item, "true"));
        Self::new(key, value)
    }

    pub fn is_true(&self) -> bool {
        ["true", "yes", "on", "1"].contains(&self.value.to_lowercase().as_str())
    }

    pub fn is_portable(&self) -> bool {
        // Such a rewrite maps one spelling of a remote to another, unless it is there to add a token.
        let rewrite = self.is("url.*") && self.for_container().as_ref() == Some(self);
        self.is(PORTABLE) || rewrite || self.is_harmless_alias()
    }

    /// Whether this is an alias that cannot run a program or write a file.
    fn is_harmless_alias(&self) -> bool {
        // Besides `!`, options such as `-c` and `--exec` run programs, and `--output` writes files.
        let mut words = self.value.split_whitespace();
        let harmless = words
            .next()
            .is_some_and(|command| HARMLESS_COMMANDS.split(' ').any(|known| known == command));
        self.is("alias.*")
            && harmless
            && !self.value.contains("--ou")
            && !self.value.contains(['"', '\\'])
    }

    /// The file that this setting includes.
    pub fn included(&self, home: &Path) -> Option<PathBuf> {
        let includes = self.is("include.path includeif.*") && self.is("*.path");
        includes.then(|| self.path(home, self.file.parent().unwrap_or(home)))
    }

    /// The file in which this setting has git store credentials.
    pub fn credential_store(&self, home: &Path, work_tree: &Path) -> Option<PathBuf> {
        let options = self
            .value
            .strip_prefix("store ")
            .filter(|_| self.is("credential.*"))?;
        let file = shlex::split(options)?.pop()?;
        Some(Self::new("", file.trim_start_matches("--file=")).path(home, work_tree))
    }

    /// The value as a path, where a relative one starts at `base`.
    pub fn path(&self, home: &Path, base: &Path) -> PathBuf {
        match self.value.strip_prefix("~/") {
            Some(rest) => home.join(rest),
            None => base.join(&self.value),
        }
    }

    /// Whether the key fits one of the space-separated `patterns`, which may start or end with `*`.
    pub fn is(&self, patterns: &str) -> bool {
        patterns.split_whitespace().any(|pattern| {
            match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
                (Some(end), _) => self.key.ends_with(end),
                (_, Some(start)) => self.key.starts_with(start),
                _ => self.key == pattern,
            }
        })
    }

    pub fn is_secret(&self) -> bool {
        // A bare user name is common in a URL; a token in that place is long.
        let login = |text: &str| {
            let hidden = text.len() - without_login(text).len();
            let colons = |text: &str| text.matches(':').count();
            hidden > 20 || colons(text) > colons(&without_login(text))
        };
        self.is(SECRET) || login(&self.key) || login(&self.value)
    }

    fn for_container(&self) -> Option<Self> {
        (!self.is(HOST_ONLY) && !self.is(SECRET) && without_login(&self.key) == self.key).then(
            || Self {
                value: without_login(&self.value),
                ..self.clone()
            },
        )
    }
}

/// The value in force for `key`.
pub fn last<'a>(settings: &'a [Entry], key: &str) -> Option<&'a Entry> {
    settings.iter().rfind(|entry| entry.key == key)
}

/// Where the paths lead that the config file `path` gives for `name`, in any section. This reads
/// only the plain form in which git writes them, and saves starting git.
pub fn skim(path: &Path, name: &str) -> Vec<PathBuf> {
    let contents = paths::read_small(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&contents);
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let base = path.parent().unwrap_or(path);
    settings
        .filter(|(key, _)| key.trim() == name)
        .map(|(_, value)| paths::resolve(&base.join(value.trim().trim_matches('"'))))
        .collect()
}

/// The patterns that the user ignores in every repository. A repository does not get to name the file.
pub fn user_ignores(host: &Host, settings: &[Entry]) -> String {
    let named = settings
        .iter()
        .rfind(|entry| !entry.local && entry.key == "core.excludesfile");
    let file = match named {
        Some(entry) => entry.path(&host.home, &host.home),
        None => host.xdg("XDG_CONFIG_HOME", ".config").join("git/ignore"),
    };
    let contents = paths::read_small(&paths::resolve(&file)).unwrap_or_default();
    String::from_utf8_lossy(&contents).into_owned()
}

/// `text` without the `user:token@` of a URL in it. An ssh user is no secret, and is needed.
fn without_login(text: &str) -> String {
    let stripped = text.split_once("://").and_then(|(scheme, rest)| {
        let authority = rest.split('/').next()?;
        let (login, _) = authority.rsplit_once('@')?;
        let secret = !scheme.ends_with("ssh") || login.contains(':');
        secret.then(|| format!("{scheme}://{}", &rest[login.len() + 1..]))
    });
    stripped.unwrap_or_else(|| text.into())
}

/// `settings` without credentials and the host's programs.
pub fn for_container(settings: &[Entry]) -> Vec<Entry> {
    settings.iter().filter_map(Entry::for_container).collect()
}

/// What a container should see in place of the config file `path`, if not the file itself.
pub fn substitute(git: Option<&Git>, path: &Path) -> Result<Option<String>> {
    let Ok(contents) = paths::read_small(path) else {
        return Ok(None);
    };
    // Most files show at a glance that they hold nothing to hide, which saves starting git.
    let text = String::from_utf8_lossy(&contents).to_lowercase();
    let suspect = text.lines().any(|line| without_login(line) != line)
        || HOST_ONLY
            .split_whitespace()
            .chain(SECRET.split_whitespace())
            .any(|pattern| {
                let word = pattern.split(['.', '*']).rfind(|word| !word.is_empty());
                word.is_some_and(|word| text.contains(word))
            });
    if !suspect {
        return Ok(None);
    }
    let Some(git) = git else {
        return Err(Kind::Io
            .error(format!(
                "{} may hold credentials, and hiding them needs git on the host",
                path.display()
            ))
            .hint("install git"));
    };
    let settings = git.parse_settings(&contents)?;
    let kept = for_container(&settings);
    Ok((kept != settings).then(|| render(&kept)))
}

/// `settings` as a config file.
pub fn render(settings: &[Entry]) -> String {
    let quoted = |text: &str| {
        let text = text.replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", text.replace('\n', "\\n"))
    };
    let mut file = String::new();
    let mut open = "";
    for entry in settings {
        let Some((section, name)) = entry.key.rsplit_once('.') else {
            continue;
        };
        if section != open {
            let _ = match section.split_once('.') {
                Some((section, subsection)) => writeln!(file, "[{section} {}]", quoted(subsection)),
                None => writeln!(file, "[{section}]"),
            };
            open = section;
        }
        let _ = writeln!(file, "\t{name} = {}", quoted(&entry.value));
    }
    file
}

/// `text` as a git pattern that matches only itself.
pub fn literal_pattern(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        match character {
            '\n' => pattern.push('?'),
            '*' | '?' | '[' | '\\' | ' ' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_out_and_remotes_stay_usable() {
        let settings = [
            Entry::new("remote.origin.url", "https://me:t0ken@example.com/a@b.git"),
            Entry::new("remote.other.url", "ssh://git@example.com/b.git"),
            Entry::new(
                "http.https://example.com/.extraheader",
                "AUTHORIZATION: t0ken",
            ),
            Entry::new(
                "url.https://t0ken@example.com/.insteadof",
                "https://example.com/",
            ),
            Entry::new("credential.helper", "store"),
            Entry::new("github.token", "t0ken"),
        ];
        assert_eq!(
            render(&for_container(&settings)),
            "[remote \"origin\"]\n\turl = \"https://example.com/a@b.git\"\n\
             [remote \"other\"]\n\turl = \"ssh://git@example.com/b.git\"\n"
        );
    }

    #[test]
    fn an_alias_is_portable_unless_it_could_run_a_program() {
        for (value, portable) in [
            ("!x", false),
            ("-c core.pager=x log", false),
            ("rebase -x x", false),
            ("status -sb", true),
        ] {
            assert_eq!(
                Entry::new("alias.a", value).is_portable(),
                portable,
                "{value}"
            );
        }
    }
}
