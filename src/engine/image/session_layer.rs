//! The top of the session's image: its user, its agent and its settings. It needs no network.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde_json::json;

use super::certificates::Certificates;
use crate::{
    host::User,
    plan::{Draft, HOME},
    text,
};

pub const FACTS_FILE: &str = "/opt/ramekin/facts.json";

/// The directories of the home that `user.sh` makes, so that mounts in them need no image of their own.
const USUAL_DIRECTORIES: [&str; 6] = [
    ".cache",
    ".config",
    ".local",
    ".local/share",
    ".local/state",
    ".ramekin",
];

const SUDOERS: &str =
    "Defaults !env_reset, !secure_path, !use_pty\nALL ALL=(ALL:ALL) NOPASSWD: ALL\n";

pub struct SessionLayer {
    pub tag: String,
    pub parent: String,
    /// The image that the agent is copied from.
    pub agent: Option<String>,
    /// It builds on `${PARENT}`, and takes the user inside as `UID` and `GID`.
    pub dockerfile: String,
    pub files: BTreeMap<String, String>,
}

impl SessionLayer {
    /// What changes least comes first, so that the engine's cache serves the most.
    pub fn new(
        draft: &Draft,
        parent: String,
        agent: Option<String>,
        user: User,
        certificates: &Certificates,
    ) -> Self {
        let mut layer = Self {
            tag: String::new(),
            parent,
            agent,
            dockerfile: String::new(),
            files: BTreeMap::new(),
        };
        layer.add("ARG PARENT=ramekin-base\nFROM ${PARENT}\nUSER root\nARG UID\nARG GID");
        layer.add("ENV PATH=/opt/ramekin/agent/bin:${PATH} HOME=/root");
        layer.copy("user.sh", include_str!("../../builtin/image/user.sh"));
        layer.add("RUN sh /opt/ramekin/user.sh $UID $GID");
        if let Some(agent) = layer.agent.clone() {
            layer.add(&format!(
                "COPY --from={agent} /opt/ramekin/agent /opt/ramekin/agent"
            ));
        }
        layer.copy("facts.js", include_str!("../../builtin/image/facts.js"));
        layer.copy("wanted.json", &wanted(draft).to_string());
        layer.add(&format!(
            "RUN node /opt/ramekin/facts.js /opt/ramekin/wanted.json >{FACTS_FILE}"
        ));

        let sudoers = draft
            .sudo
            .value
            .then_some((Path::new("/etc/sudoers.d/ramekin"), SUDOERS));
        let files = draft
            .image
            .files
            .iter()
            .map(|(path, text)| (path.as_path(), text.as_str()));
        let before = layer.files.len();
        for (path, text) in files.chain(sudoers) {
            layer
                .files
                .insert(format!("root{}", path.display()), text.into());
        }
        if layer.files.len() > before {
            layer.add("COPY root/ /");
        }
        certificates.add_to(&mut layer.dockerfile, &mut layer.files);
        let directories = missing_directories(draft);
        if user.uid != 0 && !directories.is_empty() {
            layer.copy(
                "directories.sh",
                include_str!("../../builtin/image/directories.sh"),
            );
            layer.copy("directories", &directories);
            layer.add("RUN sh /opt/ramekin/directories.sh $UID:$GID /opt/ramekin/directories");
        }

        let user = format!("{}:{}", user.uid, user.gid);
        let files = layer.files.iter().flat_map(|(name, text)| [name, text]);
        let content = text::digest(
            [&layer.parent, &user, &layer.dockerfile]
                .into_iter()
                .chain(files),
        );
        layer.tag = format!(
            "ramekin-{}:{content}",
            text::slug(&format!("for {}", draft.agent.name))
        );
        layer
    }

    /// The images that it is made from.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.agent.iter().chain([&self.parent])
    }

    fn add(&mut self, instructions: &str) {
        self.dockerfile.extend([instructions, "\n"]);
    }

    fn copy(&mut self, name: &str, text: &str) {
        self.files.insert(name.into(), text.into());
        self.add(&format!("COPY {name} /opt/ramekin/"));
    }
}

/// What `facts.js` looks for. The agent is not demanded: it may come from a mount.
fn wanted(draft: &Draft) -> serde_json::Value {
    let programs: Vec<_> = ["git"]
        .into_iter()
        .chain(draft.sudo.value.then_some("sudo"))
        .collect();
    json!({ "programs": programs, "package": draft.agent.npm, "questions": draft.image.questions })
}

/// The parents of mounts in the home directory, a line each, but for those that a mount provides.
fn missing_directories(draft: &Draft) -> String {
    let home = Path::new(HOME);
    let targets: BTreeSet<&Path> = draft.mounts.mounts().map(|it| &*it.target).collect();
    let parents: BTreeSet<&Path> = targets
        .iter()
        .flat_map(|target| target.ancestors().skip(1))
        .filter(|parent| parent.starts_with(home) && *parent != home)
        .filter(|parent| !parent.ancestors().any(|above| targets.contains(above)))
        .filter(|parent| {
            !USUAL_DIRECTORIES
                .iter()
                .any(|usual| home.join(usual) == *parent)
        })
        .collect();
    let lines = parents
        .iter()
        .filter_map(|parent| parent.to_str())
        .filter(|parent| !parent.contains('\n'));
    lines.flat_map(|parent| [parent, "\n"]).collect()
}
