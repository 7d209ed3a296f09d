use futures_util::FutureExt;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::fixture::{Site, World, hello, ok};
use crate::gateway::hello::{Opening, read_opening};

fn opening(bytes: &[u8], cut: usize, host: &str) -> Opening {
    let (first, second) = bytes.split_at(cut);
    read_opening(&mut first.chain(second), &host.parse().unwrap())
        .now_or_never()
        .unwrap()
        .unwrap()
}

/// The same hello, in records of `size` bytes.
fn fragmented(hello: &[u8], size: usize) -> Vec<u8> {
    let record = |piece: &[u8]| {
        [
            &hello[..3],
            &u16::try_from(piece.len()).unwrap().to_be_bytes(),
            piece,
        ]
        .concat()
    };
    hello[5..].chunks(size).flat_map(record).collect()
}

#[test]
fn a_hello_without_a_name_suits_only_an_address() {
    let nameless = hello("11.0.0.1");
    assert!(matches!(opening(&nameless, 1, "11.0.0.1"), Opening::Tls(_)));
    assert!(matches!(opening(&nameless, 1, "a.test"), Opening::Wrong));
    assert!(matches!(
        opening(&hello("a.test"), 1, "11.0.0.1"),
        Opening::Wrong
    ));
}

#[test]
fn a_hello_cannot_hide_behind_another_record() {
    let warning = [21, 3, 1, 0, 2, 1, 90];
    let bytes = [&warning[..], &hello("b.test")].concat();
    assert!(matches!(
        opening(&bytes, warning.len(), "a.test"),
        Opening::Wrong
    ));
}

#[tokio::test]
async fn an_empty_chunked_body_stays_part_of_its_request() {
    let (world, site) = (World::allowing(&["a.test"]), Site::default());
    world.serve("a.test", site.answering(|_| ok("")));
    let mut client = world.gateway().client();
    let request = "GET http://a.test HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n";
    client.write_all(request.as_bytes()).await.unwrap();
    client.shutdown().await.unwrap();
    client.read_to_end(&mut Vec::new()).await.unwrap();
    let requests = site.requests();
    assert!(
        matches!(&requests[..], [only] if only.ends_with("\r\n\r\n0\r\n\r\n")),
        "{requests:?}"
    );
}

fn request() -> impl Strategy<Value = String> {
    let methods = select(
        &[
            "CONNECT ",
            "GET http://",
            "GET HTTP://",
            "POST ws://",
            "GET //",
            "GET ",
            "OPTIONS ftp://",
        ][..],
    );
    let pieces = &[
        "a.test", "a.test", "b.test", ":80", ":80", ":", "@", "/", "#", "?", ".", "\\", "%2e",
        "\t", "\0", "[", "]",
    ][..];
    let headers = &[
        "Host: a.test",
        "Host: b.test",
        "Host: a.test@b.test",
        "host: a.test, b.test",
        " b.test",
        "Connection: host",
        "Content-Length: 0",
        "Content-Length: 40",
        "Transfer-Encoding: chunked",
        "Upgrade: h2c",
        "\r\n0\r\n",
    ][..];
    (
        methods,
        vec(select(pieces), 1..4),
        vec(select(headers), 0..3),
    )
        .prop_map(|(method, target, headers)| {
            let headers: Vec<_> = headers
                .iter()
                .map(|header| format!("{header}\r\n"))
                .collect();
            format!(
                "{method}{} HTTP/1.1\r\n{}\r\n",
                target.concat(),
                headers.concat()
            )
        })
}

proptest! {
    #![proptest_config(crate::property::seeded(300))]

    #[test]
    fn a_hello_is_judged_the_same_however_it_is_split(size in 1..300_usize, cut: Index) {
        let bytes = fragmented(&hello("a.test"), size.max(4));
        let cut = 1 + cut.index(bytes.len() - 1);
        prop_assert!(matches!(opening(&bytes, cut, "a.test"), Opening::Tls(kept) if kept == bytes));
        prop_assert!(matches!(opening(&bytes, cut, "b.test"), Opening::Wrong));
    }

    #[test]
    fn no_damage_makes_a_hello_name_another_host(edits in vec(any::<(Index, u8)>(), 1..4), end: Index) {
        let mut bytes = hello("a.test");
        for (place, byte) in edits {
            *place.get_mut(&mut bytes[1..]) = byte;
        }
        prop_assert!(matches!(opening(&bytes, 1, "other.example"), Opening::Wrong));
        prop_assert!(matches!(opening(&bytes[..=end.index(bytes.len())], 1, "other.example"), Opening::Wrong));
    }

    #[test]
    fn no_requests_reach_or_name_a_host_that_is_not_allowed(requests in vec(request(), 1..3)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (world, site) = (World::allowing(&["a.test"]), Site::default());
        world.serve("a.test", site.answering(|_| ok("")));
        runtime.block_on(async {
            let mut client = world.gateway().client();
            client.write_all(requests.concat().as_bytes()).await.unwrap();
            client.shutdown().await.unwrap();
            client.read_to_end(&mut Vec::new()).await.unwrap();
        });
        prop_assert!(world.internet.lookups.lock().iter().all(|name| name == "a.test"));
        for request in site.requests() {
            let head = request.split("\r\n\r\n").next().unwrap().to_lowercase();
            let hosts: Vec<_> = head.lines().filter(|line| line.starts_with("host:")).collect();
            prop_assert_eq!(hosts, ["host: a.test"]);
            prop_assert!(head.split(' ').nth(1).unwrap().starts_with('/'), "{}", head);
        }
    }
}
