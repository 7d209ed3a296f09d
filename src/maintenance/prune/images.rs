//! Choosing the images to remove.

use std::collections::BTreeSet;

use crate::engine::image::Image;

/// The images of `owner` that nothing needs, each before those that it is built on, with the bytes
/// that only it holds. `wanted` has the tags and ids that must stay.
pub fn unused<'a>(
    images: &'a [Image],
    owner: &str,
    wanted: &BTreeSet<&str>,
) -> Vec<(&'a Image, u64)> {
    let is_wanted = |image: &Image| {
        image.owner.as_deref() != Some(owner)
            || wanted.contains(image.id.as_str())
            // Another name means that the user took it over, or built on it.
            || image.tags.iter().any(|tag| wanted.contains(tag.as_str()) || !tag.starts_with("ramekin-"))
    };
    let (kept, mut unused): (Vec<_>, Vec<_>) = images.iter().partition(|image| is_wanted(image));
    let needs = |user: &Image, image: &Image| {
        user.is_built_on(image) || image.tags.iter().any(|tag| user.needs.contains(tag))
    };
    unused.retain(|image| !kept.iter().any(|user| needs(user, image)));
    unused.sort_by_key(|image| std::cmp::Reverse((image.layers.len(), image.created)));
    let own_bytes = |image: &Image| {
        let below = images
            .iter()
            .filter(|other| other.layers.len() < image.layers.len() && image.is_built_on(other));
        image
            .bytes
            .saturating_sub(below.map(|other| other.bytes).max().unwrap_or_default())
    };
    unused
        .into_iter()
        .map(|image| (image, own_bytes(image)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter of `layers` is a layer of ten bytes.
    fn image(tag: &str, owner: &str, layers: &str) -> Image {
        Image {
            id: format!("id-{layers}"),
            tags: tag.split_whitespace().map(Into::into).collect(),
            bytes: 10 * layers.len() as u64,
            layers: layers.chars().map(Into::into).collect(),
            owner: Some(owner.into()),
            ..Image::default()
        }
    }

    fn removed<const N: usize>(images: &[Image], wanted: [&str; N]) -> Vec<(String, u64)> {
        let unused = unused(images, "me", &wanted.into()).into_iter();
        unused
            .map(|(image, bytes)| (image.id.clone(), bytes))
            .collect()
    }

    #[test]
    fn children_go_first_and_shared_layers_count_once() {
        let images = [image("ramekin-base:1", "me", "ab"), image("", "me", "abc")];
        assert_eq!(
            removed(&images, []),
            [("id-abc".into(), 10), ("id-ab".into(), 20)]
        );
    }

    #[test]
    fn what_a_wanted_image_stands_on_stays() {
        let images = [
            image("", "me", "a"),
            image("", "me", "ab"),
            image("ramekin-for-pi:1", "me", "ac"),
        ];
        assert_eq!(removed(&images, ["id-ab"]), [("id-ac".into(), 10)]);
        assert_eq!(
            removed(&images, ["ramekin-for-pi:1"]),
            [("id-ab".into(), 10)]
        );
    }

    #[test]
    fn another_users_image_stays_with_all_that_it_was_made_from() {
        let theirs = Image {
            needs: vec!["ramekin-npm:1".into()],
            ..image("ramekin-for-pi:2", "them", "ab")
        };
        let images = [
            image("ramekin-base:1", "me", "a"),
            image("ramekin-npm:1", "me", "n"),
            theirs,
        ];
        assert_eq!(removed(&images, []), []);
    }

    #[test]
    fn an_image_that_the_user_named_stays() {
        assert_eq!(
            removed(&[image("ramekin-base:1 mine:latest", "me", "a")], []),
            []
        );
    }
}
