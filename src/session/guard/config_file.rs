//! A git config file that is mounted read-only, until the host saves it.
//!
//! git saves by renaming a new file into place, which detaches the mount. Only the host can make
//! that first save, so it stands. After it the agent can write the file too, and nothing tells who
//! did: settings that steer git are then undone, and the rest stand.

use std::{collections::HashSet, path::PathBuf};

use notify::{
    EventKind,
    event::{AccessKind, ModifyKind, RenameMode},
};

use super::review::Review;
use crate::{
    error::Result,
    text,
    workspace::{
        paths,
        place::{Identity, Place},
    },
};

#[derive(Clone, Copy, Eq, PartialEq)]
enum Writer {
    Host,
    /// The host has finished a save; if that replaced the file, the next write may be anyone's.
    HostDone,
    Anyone,
}

pub struct ConfigFile {
    pub path: PathBuf,
    /// The file that the mount is on, while it is.
    mounted: Option<Identity>,
    accepted: Vec<u8>,
    writer: Writer,
}

impl ConfigFile {
    pub fn new(path: PathBuf) -> Self {
        let mounted = Identity::of(&path);
        Self {
            accepted: paths::read_small(&path).unwrap_or_default(),
            writer: mounted.map_or(Writer::Anyone, |_| Writer::Host),
            mounted,
            path,
        }
    }

    pub fn notice(&mut self, event: EventKind) {
        let saved = matches!(
            event,
            EventKind::Access(AccessKind::Close(_))
                | EventKind::Modify(ModifyKind::Name(RenameMode::To))
        );
        let written = saved || matches!(event, EventKind::Modify(ModifyKind::Data(_)));
        self.writer = match self.writer {
            Writer::Host if saved => Writer::HostDone,
            Writer::HostDone if written => Writer::Anyone,
            writer => writer,
        };
    }

    /// A git directory never rightly loses its `config`.
    pub fn restore_if_deleted(&self, review: &Review) -> Result<Vec<String>> {
        let needed = self.path.ends_with("config") && self.path.with_file_name("HEAD").exists();
        if !needed || Identity::of(&self.path).is_some() {
            return Ok(Vec::new());
        }
        Place::at(&self.path)?.replace(&self.accepted)?;
        let shown = review.workspace.show(&self.path);
        Ok(vec![format!("{shown} was deleted, and has been put back")])
    }

    /// Looks at the file, for messages. Without `has_events`, no save is known to be the first.
    pub fn check(&mut self, review: &mut Review, has_events: bool) -> Result<Vec<String>> {
        let Some(identity) = Identity::of(&self.path) else {
            return Ok(Vec::new());
        };
        let read = || paths::read_small(&self.path);
        if self.mounted == Some(identity) {
            self.writer = Writer::Host;
            let contents = read()?;
            if Identity::of(&self.path) == self.mounted {
                self.accepted = contents;
            }
            return Ok(Vec::new());
        }
        let shown = review.workspace.show(&self.path);
        let mut messages = Vec::new();
        if self.mounted.take().is_some() {
            messages.push(format!(
                "{shown} was saved on the host, which ended its read-only mount in this session; \
                 it was watched from then on"
            ));
        }
        let trusted = has_events && self.writer != Writer::Anyone;
        self.writer = Writer::Anyone;
        let mut contents = read().ok();
        if contents.as_ref() == Some(&self.accepted) {
            return Ok(messages);
        }
        if !trusted || contents.is_none() {
            let (undone, left) = review.undo_settings(&self.path, &self.accepted)?;
            messages.extend(undone);
            contents = Some(left);
        }
        let before = std::mem::replace(&mut self.accepted, contents.unwrap_or_default());
        let old = review.parse(&before).unwrap_or_default();
        let old: HashSet<_> = old.iter().collect();
        let mut new = review.parse(&self.accepted).unwrap_or_default();
        new.retain(|entry| !old.contains(entry) && (entry.steers() || entry.is("*url")));
        messages.extend(new.iter().map(|entry| {
            format!(
                "{} was set in {shown} during the session",
                text::printable(&entry.key)
            )
        }));
        Ok(messages)
    }
}
