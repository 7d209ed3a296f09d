//! Masking secrets in a reply as it streams. A mask is as long as what it hides, so lengths hold.
//!
//! The container sees where a reply is cut into chunks, and when each arrives. So what is held back
//! must not depend on how much of a secret it matches, or a host that echoes would confirm guesses
//! one byte at a time.

use std::{
    collections::BTreeSet,
    io, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    Response,
    body::{Body as HttpBody, Frame, SizeHint},
    header::{HeaderMap, HeaderValue},
};
use memchr::memmem::Finder;

use crate::gateway::refusal::Body;

const MASK: u8 = b'*';
/// Below this length a word is a dummy key such as `test`, and masking it would garble answers.
const SHORTEST_WORD: usize = 8;

#[derive(Clone, Default)]
pub struct Scrubber {
    forms: Arc<[Finder<'static>]>,
    /// The most of a secret that can have arrived without all of it.
    most_held: usize,
    /// Whether every secret is made of the usual characters of keys.
    only_tokens: bool,
    /// The end of what has been seen, as it came and as it will be passed on.
    held: Vec<u8>,
    held_masked: Vec<u8>,
}

impl Scrubber {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let is_word = |secret: &str| {
            secret.len() < SHORTEST_WORD
                && (secret.len() < 4 || secret.bytes().all(|byte| byte.is_ascii_alphabetic()))
        };
        let forms: BTreeSet<_> = secrets
            .into_iter()
            .filter(|secret| !is_word(secret))
            .flat_map(forms)
            .collect();
        Self {
            forms: forms
                .iter()
                .map(|form| Finder::new(form).into_owned())
                .collect(),
            most_held: forms.iter().map(|form| form.len() - 1).max().unwrap_or(0),
            only_tokens: forms.iter().flat_map(|form| form.bytes()).all(is_in_tokens),
            ..Self::default()
        }
    }

    /// Gives back all that is safe so far. Only an unfinished word waits for more.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut seen = [&self.held, bytes].concat();
        let mut output = [&self.held_masked, bytes].concat();
        self.cover(&seen, &mut output);
        let tail = seen.iter().rev().take(self.most_held);
        let safe = seen.len() - tail.take_while(|byte| self.may_be_secret(**byte)).count();
        self.held = seen.split_off(safe);
        self.held_masked = output.split_off(safe);
        output
    }

    /// Gives back what was held, now that nothing follows.
    pub fn finish(&mut self) -> Vec<u8> {
        self.held.clear();
        mem::take(&mut self.held_masked)
    }

    /// Masks something that is complete in itself.
    pub fn mask(&self, bytes: &[u8]) -> Vec<u8> {
        let mut output = bytes.to_vec();
        self.cover(bytes, &mut output);
        output
    }

    /// Masks `output` wherever `seen` has a secret, overlapping ones too.
    fn cover(&self, seen: &[u8], output: &mut [u8]) {
        for form in self.forms.iter() {
            let mut from = 0;
            while let Some(found) = form.find(&seen[from..]) {
                output[from + found..][..form.needle().len()].fill(MASK);
                from += found + 1;
            }
        }
    }

    fn may_be_secret(&self, byte: u8) -> bool {
        is_in_tokens(byte) || !self.only_tokens && !byte.is_ascii_control()
    }

    pub fn scrub(self, response: Response<Body>) -> Response<Body> {
        self.scrub_head(response).map(|body| {
            Scrubbed {
                body,
                scrubber: self,
            }
            .boxed_unsync()
        })
    }

    pub fn scrub_head(&self, response: Response<Body>) -> Response<Body> {
        let (mut head, body) = response.into_parts();
        // These hold the status line's text and the spelling of header names.
        head.extensions.clear();
        head.headers = self.mask_headers(&head.headers);
        Response::from_parts(head, body)
    }

    fn mask_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let names_secret = |name: &str| {
            self.forms.iter().any(|form| {
                let mut windows = name.as_bytes().windows(form.needle().len());
                windows.any(|window| window.eq_ignore_ascii_case(form.needle()))
            })
        };
        let kept = headers
            .iter()
            .filter(|(name, _)| !names_secret(name.as_str()));
        kept.filter_map(|(name, value)| {
            Some((
                name.clone(),
                HeaderValue::from_bytes(&self.mask(value.as_bytes())).ok()?,
            ))
        })
        .collect()
    }
}

/// The ways in which a server is likely to spell `secret` back.
fn forms(secret: &str) -> Vec<String> {
    let json = serde_json::Value::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let mut forms = vec![
        secret.into(),
        json.into(),
        json.replace('/', "\\/"),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
    ];
    // In base64 it has three spellings, by where it starts. The digits at each end depend on its
    // neighbours too, and are left out.
    for offset in 0..3_usize {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        forms.push(encoded[(offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3].into());
    }
    forms
}

fn is_in_tokens(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~+/=%:|\\".contains(&byte)
}

/// Trailers are dropped.
struct Scrubbed {
    body: Body,
    scrubber: Scrubber,
}

impl HttpBody for Scrubbed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        loop {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(context)).transpose()?;
            let safe = match frame.as_ref().and_then(Frame::data_ref) {
                Some(data) => self.scrubber.push(data),
                None => self.scrubber.finish(),
            };
            if !safe.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(safe.into()))));
            } else if frame.is_none() {
                return Poll::Ready(None);
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream() && self.scrubber.held.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.body.size_hint().exact();
        left.map_or_else(SizeHint::default, |left| {
            SizeHint::with_exact(left + self.scrubber.held.len() as u64)
        })
    }
}
