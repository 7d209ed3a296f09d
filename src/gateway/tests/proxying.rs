use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::sleep,
};

use super::fixture::{Site, World, echo, exchange, hello, ok, read_head, read_until, send};
use crate::gateway::Verdict;

#[tokio::test(start_paused = true)]
async fn a_tunnel_passes_a_half_close_on_and_logs_its_bytes() {
    let world = World::allowing(&["a.test:22"]);
    world.serve("a.test", |mut client| async move {
        send(&mut client, "banner\n").await;
        let mut question = String::new();
        client.read_to_string(&mut question).await.unwrap();
        send(&mut client, question.to_uppercase()).await;
    });
    let (_, mut client) = world.gateway().connect("a.test:22").await;
    assert_eq!(read_until(&mut client, "\n").await, "banner\n");
    send(&mut client, "all").await;
    client.shutdown().await.unwrap();
    assert_eq!(read_until(&mut client, "\0").await, "ALL");
    sleep(Duration::from_secs(1)).await;
    let entry = &world.log()[0];
    assert_eq!(
        (entry.rule.as_deref(), entry.sent, entry.received),
        (Some("a.test:22"), Some(3), Some(10))
    );
}

#[tokio::test]
async fn a_hello_for_another_name_is_cut_before_the_server_sees_it() {
    let world = World::allowing(&["a.test", "b.test"]);
    world.serve("a.test", echo);
    let gateway = world.gateway();
    let (_, mut client) = gateway.connect("a.test:443").await;
    send(&mut client, hello("b.test")).await;
    assert!(client.read_u8().await.is_err());
    assert_eq!(
        (world.log()[0].verdict, world.log()[0].sent),
        (Verdict::Cut, Some(0))
    );

    let (_, mut client) = gateway.connect("a.test:443").await;
    send(&mut client, hello("a.test")).await;
    assert_eq!(client.read_u8().await.unwrap(), 22);
}

#[tokio::test]
async fn plain_requests_are_judged_one_by_one_and_share_a_connection() {
    let (world, site) = (World::allowing(&["a.test"]), Site::default());
    world.serve("a.test", site.answering(|_| ok("fine")));
    let mut client = world.gateway().client();
    let request = "POST http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: z\r\nContent-Length: 2\r\n\r\nhi";
    assert!(exchange(&mut client, request).await.ends_with("fine"));
    assert!(exchange(&mut client, request).await.ends_with("fine"));
    assert!(
        exchange(&mut client, "GET http://b.test/ HTTP/1.1\r\n\r\n")
            .await
            .contains("ramekin allow b.test")
    );
    assert_eq!(
        site.requests()[0],
        "POST /x?y HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\n\r\nhi"
    );
    assert_eq!(world.internet.dials.lock().len(), 1);
}

#[tokio::test]
async fn plain_http_cannot_name_another_host_even_in_a_tunnel() {
    let (world, site) = (World::allowing(&["a.test"]), Site::default());
    world.serve("a.test", site.answering(|_| ok("fine")));
    let gateway = world.gateway();
    let reply = exchange(
        &mut gateway.client(),
        "GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n",
    )
    .await;
    assert!(reply.starts_with("HTTP/1.1 421"));
    let (_, mut client) = gateway.connect("a.test:80").await;
    assert!(
        exchange(&mut client, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
            .await
            .ends_with("fine")
    );
    assert!(
        exchange(&mut client, "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n")
            .await
            .starts_with("HTTP/1.1 421")
    );
    assert_eq!(site.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_streamed_reply_arrives_as_it_is_sent_and_survives_an_idle_hour() {
    let world = World::allowing(&["a.test"]);
    world.serve("a.test", |mut client| async move {
        read_head(&mut client).await;
        send(
            &mut client,
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n",
        )
        .await;
        sleep(Duration::from_hours(1)).await;
        send(&mut client, "4\r\nlast\r\n0\r\n\r\n").await;
    });
    let mut client = world.gateway().client();
    let start = tokio::time::Instant::now();
    send(&mut client, "GET http://a.test/ HTTP/1.1\r\n\r\n").await;
    assert!(read_until(&mut client, "first").await.ends_with("first"));
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert!(read_until(&mut client, "last").await.ends_with("last"));
}

#[tokio::test]
async fn a_websocket_is_upgraded() {
    let world = World::allowing(&["a.test"]);
    world.serve("a.test", |mut client| async move {
        assert!(read_head(&mut client).await.contains("Upgrade: websocket"));
        send(
            &mut client,
            "HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\nearly ",
        )
        .await;
        echo(client).await;
    });
    let mut client = world.gateway().client();
    let reply = exchange(
        &mut client,
        "GET http://a.test/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    )
    .await;
    assert!(reply.starts_with("HTTP/1.1 101"), "{reply}");
    send(&mut client, "ping").await;
    assert_eq!(read_until(&mut client, "ping").await, "early ping");
}

#[tokio::test]
async fn an_unreachable_host_is_a_bad_gateway_that_says_why() {
    let world = World::allowing(&["a.test"]);
    world.name("a.test", &["11.0.0.9"]);
    let (head, _) = world.gateway().connect("a.test:443").await;
    assert!(
        head.starts_with("HTTP/1.1 502 ramekin: cannot reach a.test:443: connection refused"),
        "{head}"
    );
    assert_eq!(world.log()[0].verdict, Verdict::Failed);
}

#[tokio::test]
async fn the_hosts_proxy_is_used_with_its_login_except_where_exempt() {
    let world = World::allowing(&["*.test"])
        .env("ALL_PROXY", "http://me:p%40ss@127.0.0.1:3128")
        .env("no_proxy", "near.test");
    let proxy = Site::default();
    world.serve_at("127.0.0.1", proxy.answering(|_| ok("")));
    world.serve("near.test", echo);
    world.name("sly.test", &["10.0.0.1"]);
    let gateway = world.gateway();
    assert_eq!(gateway.status("near.test:443").await, 200);
    assert_eq!(gateway.status("sly.test:443").await, 403);
    assert_eq!(gateway.status("far.test:443").await, 200);
    exchange(
        &mut gateway.client(),
        "GET http://far.test/x HTTP/1.1\r\n\r\n",
    )
    .await;
    let login = "Proxy-Authorization: Basic bWU6cEBzcw==";
    assert_eq!(
        proxy.requests(),
        [
            format!("CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\n{login}\r\n\r\n"),
            format!("GET http://far.test/x HTTP/1.1\r\nHost: far.test\r\n{login}\r\n\r\n"),
        ]
    );
}

#[tokio::test]
async fn a_socks_proxy_is_given_the_name() {
    let world = World::allowing(&["a.test:22"]).env("ALL_PROXY", "socks5h://me:pw@localhost");
    world.serve_at("127.0.0.1", |mut client| async move {
        let script: [(&[u8], &[u8]); 3] = [
            (b"\x05\x02\x00\x02", b"\x05\x02"),
            (b"\x01\x02me\x02pw", b"\x01\x00"),
            (
                b"\x05\x01\x00\x03\x06a.test\x00\x16",
                b"\x05\x00\x00\x01\0\0\0\0\0\0banner",
            ),
        ];
        for (expected, reply) in script {
            let mut message = vec![0; expected.len()];
            client.read_exact(&mut message).await.unwrap();
            assert_eq!(message, expected);
            send(&mut client, reply).await;
        }
    });
    let (_, mut client) = world.gateway().connect("a.test:22").await;
    assert_eq!(read_until(&mut client, "banner").await, "banner");
}
