use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::{collection::vec, prelude::*};

use crate::gateway::secrets::scrub::Scrubber;

const SECRET: &str = "ab-ab-ab/1";

fn masked(text: &str) -> String {
    String::from_utf8(Scrubber::new([SECRET]).mask(text.as_bytes())).unwrap()
}

#[test]
fn only_an_unfinished_word_is_held_back() {
    let mut scrubber = Scrubber::new([SECRET]);
    assert_eq!(scrubber.push(b"data: ab\n\n"), b"data: ab\n\n");
    assert_eq!(scrubber.push(b"{\"a\":1}"), b"{\"a\":1}");
    assert_eq!(scrubber.push(b"key ab-a"), b"key ");
    assert_eq!(scrubber.push(b"x "), b"ab-ax ");
    assert!(scrubber.push(&[b'x'; 1000]).len() > 980);
}

#[test]
fn a_secret_with_punctuation_is_masked_across_chunks() {
    let mut scrubber = Scrubber::new(["pass {wörd}", SECRET]);
    let chunks = ["is pass ", "{wö", "rd} ab-ab-ab/1", "\n"];
    let output = chunks.map(|chunk| scrubber.push(chunk.as_bytes()));
    assert_eq!(output.concat(), b"is ************ **********\n");
}

#[test]
fn json_and_url_spellings_are_masked() {
    assert_eq!(
        masked("ab-ab-ab\\/1 ab-ab-ab%2F1"),
        "*********** ************"
    );
}

#[test]
fn a_dummy_key_that_is_a_word_does_not_garble_replies() {
    assert_eq!(
        Scrubber::new(["test"]).mask(b"run the tests"),
        b"run the tests"
    );
}

proptest! {
    #![proptest_config(crate::property::seeded(1000))]

    #[test]
    fn what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one(right in 1..SECRET.len(), wrong in "[a-z0-9]{9}") {
        let passed = |guess: &str| Scrubber::new([SECRET]).push(format!("key {guess}").as_bytes());
        prop_assert_eq!(passed(&SECRET[..right]), passed(&wrong[..right]));
    }

    #[test]
    fn chunks_are_masked_as_the_whole_would_be(text in "(ab-|ab/1|ab-ab-ab/1|a|x){0,12}", sizes in vec(1..12_usize, 1..8)) {
        let mut scrubber = Scrubber::new([SECRET]);
        let (mut rest, mut output) = (text.as_bytes(), Vec::new());
        for size in sizes.iter().cycle().take(text.len()) {
            let (chunk, after) = rest.split_at(rest.len().min(*size));
            output.extend(scrubber.push(chunk));
            rest = after;
        }
        output.extend(scrubber.finish());
        prop_assert_eq!(String::from_utf8(output).unwrap(), text.replace(SECRET, "**********"));
    }

    #[test]
    fn base64_is_masked_wherever_the_secret_starts(before in "[a-z:]{0,7}", after in "[a-z:]{0,4}") {
        let encoded = BASE64_STANDARD.encode(format!("{before}{SECRET}{after}"));
        prop_assert!(masked(&encoded).contains(&"*".repeat(12)));
    }
}
