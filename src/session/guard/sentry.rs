//! The checks that run whenever a guarded path changes, and once more at exit.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use tokio::sync::mpsc::UnboundedSender;

use super::{
    beneath,
    config_file::ConfigFile,
    gitlinks::Gitlinks,
    is_writable,
    newcomers::Newcomers,
    review::Review,
    survey::{self, Findings, Survey},
};
use crate::{
    error::Result,
    plan::{MountKind, Plan},
    workspace::{
        Repository,
        controls::Control,
        git_config::Entry,
        paths,
        place::{Identity, Place},
    },
};

/// More than anyone reads.
const MAX_MESSAGES: usize = 50;
const MAX_NAMED: usize = 30;

/// A host path that something is mounted on, for as long as it stays the same file.
struct Anchor {
    path: PathBuf,
    identity: Option<Identity>,
}

impl Anchor {
    fn new(path: PathBuf) -> Self {
        let identity = Identity::of(&path);
        Self { path, identity }
    }

    fn is_lost(&self) -> bool {
        Identity::of(&self.path) != self.identity
    }
}

pub struct Sentry {
    pub has_events: bool,
    pub began: SystemTime,
    masks: Vec<Anchor>,
    newcomers: Option<Newcomers>,
    protections: Vec<Anchor>,
    configs: Vec<ConfigFile>,
    gitlinks: Option<Gitlinks>,
    /// Symlinks on the way to a control, and where they lead. Nothing can be mounted on a symlink.
    links: Vec<(PathBuf, PathBuf)>,
    /// Files that must not appear. Making them beforehand, to mount on, would upset git.
    forbidden: Vec<PathBuf>,
    /// Protections that the host has detached.
    exposed: Vec<PathBuf>,
    review: Review,
    alerts: UnboundedSender<PathBuf>,
    messages: Vec<String>,
}

impl Sentry {
    pub fn new(
        plan: &Plan,
        newcomers: Option<Newcomers>,
        review: Review,
        alerts: UnboundedSender<PathBuf>,
    ) -> Self {
        let masks = plan.mounts_of(MountKind::Mask);
        let repository = plan
            .workspace
            .repository
            .clone()
            .filter(|_| is_writable(plan));
        let mut sentry = Self {
            has_events: false,
            began: SystemTime::now(),
            gitlinks: review
                .git
                .clone()
                .zip(repository)
                .map(|(git, it)| Gitlinks::new(git, it)),
            masks: masks
                .filter_map(|mask| beneath(plan, &mask.target))
                .map(Anchor::new)
                .chain(plan.absent_masks.iter().map(|path| Anchor {
                    path: path.clone(),
                    identity: None,
                }))
                .collect(),
            newcomers,
            protections: Vec::new(),
            configs: Vec::new(),
            links: Vec::new(),
            forbidden: Vec::new(),
            exposed: Vec::new(),
            review,
            alerts,
            messages: Vec::new(),
        };
        let writable = |path: &Path| {
            plan.mount_above(path)
                .is_some_and(|above| above.shows_workspace() && above.writable)
        };
        let controls = &plan.workspace.controls;
        for (path, control) in &controls.read_only {
            let (path, links) = paths::trace(path);
            for link in links.into_iter().filter(|link| writable(link)) {
                sentry
                    .links
                    .extend(fs_err::read_link(&link).ok().map(|to| (link, to)));
            }
            if plan.files.contains_key(&path) && *control == Control::GitConfig {
                // The file that is mounted here leaves something out, so the mount is a mask too.
                sentry.hides_credentials(&path);
            }
            match control {
                _ if !writable(&path) => {}
                Control::GitConfig => sentry.watch_config(path),
                _ => sentry.protections.push(Anchor::new(path)),
            }
        }
        for git_dir in &controls.git_dirs {
            let commondir = git_dir.join("commondir");
            if writable(&commondir) {
                sentry.watch_config(git_dir.join("config.worktree"));
                if Repository::common_dir_of(git_dir).is_none() {
                    sentry.forbidden.push(commondir);
                }
            }
        }
        sentry
    }

    fn hides_credentials(&mut self, config: &Path) {
        let contents = paths::read_small(config).unwrap_or_default();
        let settings = self.review.parse(&contents).unwrap_or_default();
        if settings.iter().any(Entry::is_secret) {
            self.masks.push(Anchor::new(config.into()));
        }
    }

    fn watch_config(&mut self, path: PathBuf) {
        if self.configs.iter().all(|known| known.path != path) {
            self.configs.push(ConfigFile::new(path));
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let anchors = self.masks.iter().chain(&self.protections);
        anchors
            .map(|anchor| &anchor.path)
            .chain(self.configs.iter().map(|config| &config.path))
            .chain(self.links.iter().map(|(link, _)| link))
            .chain(&self.forbidden)
    }

    /// The directories in which a guarded path can change.
    pub fn directories(&self) -> Vec<PathBuf> {
        let mut parents: BTreeSet<_> = self.paths().filter_map(|path| path.parent()).collect();
        parents.extend(self.newcomers.as_ref().map(|it| it.root.as_path()));
        parents
            .into_iter()
            .filter(|it| it.is_dir())
            .map(PathBuf::from)
            .collect()
    }

    /// Whether `event` calls for a check.
    pub fn notice(&mut self, event: &notify::Event) -> bool {
        for config in &mut self.configs {
            if event.paths.contains(&config.path) {
                config.notice(event.kind);
            }
        }
        let is_newcomer =
            |path: &PathBuf| self.newcomers.as_ref().is_some_and(|it| it.includes(path));
        // An event with no path says that some were lost.
        event.paths.is_empty()
            || event.paths.iter().any(is_newcomer)
            || self.paths().any(|path| event.paths.contains(path))
    }

    pub fn check_masks(&mut self) {
        for mask in self.masks.extract_if(.., |mask| mask.is_lost()) {
            let _ = self.alerts.send(mask.path);
        }
        if let Some(newcomers) = self.newcomers.as_mut().filter(|it| it.are_alarming) {
            for path in newcomers.take() {
                let _ = self.alerts.send(path);
            }
        }
    }

    pub fn check_controls(&mut self) {
        let review = &mut self.review;
        let mut outcomes: Vec<Result<Vec<String>>> = Vec::new();
        for path in self
            .forbidden
            .iter()
            .filter(|path| Identity::of(path).is_some())
        {
            outcomes.push(review.remove(path).map(|message| vec![message]));
        }
        for (link, destination) in &self.links {
            let intact = fs_err::read_link(link).is_ok_and(|now| now == *destination);
            if !intact && Identity::of(link).is_some() {
                outcomes.push(restore_link(review, link, destination));
            }
        }
        for config in &mut self.configs {
            outcomes.push(config.check(review, self.has_events));
        }
        for git_dir in self.gitlinks.iter_mut().flat_map(Gitlinks::changed) {
            if review.workspace.reaches(&git_dir) && survey::is_new(&git_dir, self.began) {
                outcomes.push(review.disarm(&git_dir));
            }
        }
        for lost in self.protections.extract_if(.., |anchor| anchor.is_lost()) {
            if lost.path.exists() {
                outcomes.push(Ok(vec![format!(
                    "{} was replaced on the host, which ended its read-only mount in this session",
                    review.workspace.show(&lost.path)
                )]));
            }
            self.exposed.push(lost.path);
        }
        for outcome in outcomes {
            self.tell(outcome);
        }
    }

    /// Everything that the user should know about the session's effect on the workspace.
    pub fn finish(mut self, survey: Option<Survey>) -> Vec<String> {
        self.check_controls();
        let seen = self.newcomers.as_mut().map(Newcomers::take);
        for path in seen.unwrap_or_default() {
            self.tell(Ok(vec![format!(
                "{} appeared during the session, so it was not hidden from the agent",
                self.review.workspace.show(&path)
            )]));
        }
        let restored: Vec<_> = self
            .configs
            .iter()
            .map(|it| it.restore_if_deleted(&self.review))
            .collect();
        for outcome in restored {
            self.tell(outcome);
        }
        if let Some(survey) = survey {
            let exposed = std::mem::take(&mut self.exposed);
            let findings = self.conclude(survey, &exposed, "these files changed");
            for file in &findings.changed {
                if let Some(config) = file
                    .ancestors()
                    .find_map(|it| findings.old_git_dirs.get(it))
                {
                    let outcome = self.review.repair(file, config);
                    self.tell(outcome);
                }
            }
        }
        self.messages
    }

    /// Does what a killed session would have done at its exit.
    pub fn catch_up(&mut self, survey: Survey) {
        if let Some(gitlinks) = &mut self.gitlinks {
            gitlinks.distrust();
        }
        let configs: Vec<_> = self.configs.iter().map(|it| it.path.clone()).collect();
        self.conclude(
            survey,
            &configs,
            "these files changed during or after an earlier session that was killed",
        );
    }

    fn conclude(&mut self, survey: Survey, exposed: &[PathBuf], heading: &str) -> Findings {
        if let Some(Err(error)) = self.gitlinks.as_mut().map(Gitlinks::settle) {
            self.tell(Err(error));
        }
        let gitlinks = self.gitlinks.as_ref().map_or(&[][..], |it| &it.work_trees);
        let findings = survey.finish(gitlinks, exposed);
        for git_dir in &findings.new_git_dirs {
            let outcome = self.review.disarm(git_dir);
            self.tell(outcome);
        }
        if !findings.changed.is_empty() {
            let mut lines = vec![format!(
                "{heading}, and tools on this machine act on them unasked:"
            )];
            let named = findings.changed.iter().take(MAX_NAMED);
            lines.extend(named.map(|path| self.review.workspace.show(path)));
            // The rest are named too, by directory, so that a flood cannot hide one.
            let rest = findings.changed.iter().skip(MAX_NAMED);
            let directories: BTreeSet<_> = rest.filter_map(|path| path.parent()).collect();
            lines.extend(
                directories
                    .iter()
                    .map(|it| format!("more in ./{}", self.review.workspace.show(it))),
            );
            self.messages.push(lines.join("\n  "));
        }
        findings
    }

    fn tell(&mut self, outcome: Result<Vec<String>>) {
        let failure = |error| {
            vec![format!(
                "could not guard git's files; check them before you run git: {error}"
            )]
        };
        let failed = outcome.is_err();
        for message in outcome.unwrap_or_else(failure) {
            let room = self.messages.len() < MAX_MESSAGES || failed;
            if room && !self.messages.contains(&message) {
                self.messages.push(message);
            }
        }
    }
}

fn restore_link(review: &mut Review, link: &Path, destination: &Path) -> Result<Vec<String>> {
    let message = review.remove(link)?;
    let place = Place::at(link)?;
    place.folder.create_link(&place.name, destination)?;
    Ok(vec![message])
}
