//! The images that a plan needs: what they are made of, and building those that are missing.

mod build;
mod certificates;
mod ensure;
mod recipe;
mod session_layer;

use std::{path::Path, time::Duration};

use hyper::Method;
use serde::Serialize;
use serde_json::Value;

pub use certificates::Certificates;
pub use ensure::{Rebuild, ensure};
pub use recipe::Recipe;

use super::{Engine, api};
use crate::{error::Result, store::Lock};

/// On every image that ramekin builds. Its value changes with the images that it was built from.
const PARENTS_LABEL: &str = "ramekin.parents";

/// What a slow step has to say while it runs.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// A step begins.
    Step(&'a str),
    /// A line of its output, which is untrusted.
    Line(&'a str),
}

pub type Report<'a> = dyn FnMut(Progress<'_>) + 'a;

#[derive(Clone, Debug, Serialize)]
pub struct Image {
    pub id: String,
    pub tags: Vec<String>,
    pub created: Option<jiff::Timestamp>,
    /// Including the layers that it shares with others.
    pub bytes: u64,
    #[serde(skip)]
    parents: Option<String>,
}

impl Image {
    /// Reads either a listing's entry or an inspection.
    fn read(image: &Value) -> Self {
        let tags = image["RepoTags"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let created = match &image["Created"] {
            Value::String(time) => time.parse().ok(),
            seconds => seconds
                .as_i64()
                .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()),
        };
        Self {
            id: image["Id"].as_str().unwrap_or_default().into(),
            tags: tags
                .filter(|tag| !tag.starts_with("<none>"))
                .map(Into::into)
                .collect(),
            created,
            bytes: image["Size"].as_u64().unwrap_or_default(),
            parents: image["Config"]["Labels"][PARENTS_LABEL]
                .as_str()
                .map(Into::into),
        }
    }
}

impl Engine {
    pub async fn image(&self, name: &str) -> Result<Option<Image>> {
        Ok(self
            .get(&format!("/images/{name}/json"))
            .await?
            .as_ref()
            .map(Image::read))
    }

    /// Every image that ramekin built on this engine.
    pub async fn built_images(&self) -> Result<Vec<Image>> {
        let found = self
            .get(&format!(
                "/images/json?{}",
                api::label_filter(PARENTS_LABEL)
            ))
            .await?;
        Ok(found
            .iter()
            .filter_map(Value::as_array)
            .flatten()
            .map(Image::read)
            .collect())
    }

    /// Fails if a container uses it.
    pub async fn remove_image(&self, name: &str) -> Result<()> {
        self.call(Method::DELETE, &format!("/images/{name}"), None)
            .await
            .map(drop)
    }
}

/// Waits for another process to finish the same work, in a way that a signal can interrupt.
pub(super) async fn lock(path: &Path, report: &mut Report<'_>) -> Result<Lock> {
    let mut announced = false;
    loop {
        if let Some(lock) = Lock::try_exclusive(path)? {
            return Ok(lock);
        }
        if !std::mem::replace(&mut announced, true) {
            report(Progress::Step(
                "waiting for another launch that is building the same image",
            ));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
