//! What the gateway costs, against the same client in a container on the host's network.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use crate::launch::{now, session_image};
use crate::measure::{Contender, compare, milliseconds};
use crate::support::{Command, Proxy, Reply, TestHost, wait_for};

const MEGABYTES: u32 = 256;
const BYTES: u32 = MEGABYTES * 1_000_000;

/// A host whose sessions may reach a server for `client.mjs`, and that server's port.
pub fn host_and_server() -> (TestHost, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            answer(&stream).unwrap();
        }
    });
    let host = with_client().user_config(format!(r#"network {{ allow "127.0.0.1:{port}"; }}"#));
    (host, port)
}

fn with_client() -> TestHost {
    let host = TestHost::new().stand_in();
    host.write("client.mjs", include_str!("client.mjs"));
    host
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, stream);
    let mut line = String::new();
    reader.read_line(&mut line)?;
    match line.split(' ').next() {
        Some("down") => {
            let block = vec![0; 1_000_000];
            (0..MEGABYTES).try_for_each(|_| stream.write_all(&block))
        }
        Some("up") => {
            io::copy(&mut reader.by_ref().take(BYTES.into()), &mut io::sink())?;
            stream.write_all(b".")?;
            // Closing with the client's last block unread would reset the connection.
            let _ = io::copy(&mut reader, &mut io::sink());
            Ok(())
        }
        _ => stream.write_all(b"."),
    }
}

fn figure(command: Command) -> f64 {
    command.run().success().stdout.trim().parse().unwrap()
}

/// `script` in a container that has the workspace and no gateway.
fn direct(host: &TestHost, image: &str, script: &str) -> Command {
    let run = r#"docker run --rm --network host -v "$PWD:/app" -w /app "$0" sh -c "$1""#;
    host.shell(run).args([image, script])
}

fn print_difference(results: &[(String, [f64; 1])], what: &str) {
    println!(
        "\nThe gateway adds {:.2} ms to {what}.",
        results[1].1[0] - results[0].1[0]
    );
}

pub fn connections() {
    let (host, port) = host_and_server();
    let image = session_image(&host);
    let client = format!("node client.mjs ping {port} 300");
    let contenders = vec![
        Contender::new("direct", || [figure(direct(&host, &image, &client))]),
        Contender::new("gateway", || [figure(host.session(&client))]),
    ];
    print_difference(&compare(["Connection, ms"], contenders), "a connection");
}

pub fn throughput() {
    let (host, port) = host_and_server();
    let mut session = host
        .session("echo ready; while read line; do $line; done")
        .spawn();
    session.wait_for_stdout("ready");
    let container = host.wait_for_container();
    let exec = |script: &str| milliseconds(host.shell(script).arg(&container));
    let source = format!("dd if=/dev/zero bs=1000000 count={MEGABYTES} status=none");
    for (direction, pipe) in [
        (
            "down",
            format!("{source} | docker exec -i $0 dd of=/dev/null bs=1M status=none"),
        ),
        ("up", format!("docker exec -i $0 {source} >/dev/null")),
    ] {
        let bare = Contender::new("bare `docker exec -i` pipe", || {
            // The client does not count its own start, so neither does the pipe.
            let moving = exec(&pipe) - exec("docker exec -i $0 true");
            [f64::from(MEGABYTES) / moving * 1e3]
        });
        let gateway = Contender::new("gateway", || {
            let before = session.stdout().len();
            session.send(format!("node client.mjs {direction} {port} {BYTES}\n"));
            let seconds: f64 = wait_for("the transfer ends", || {
                session.stdout()[before..].strip_suffix('\n')?.parse().ok()
            });
            [f64::from(MEGABYTES) / seconds]
        });
        compare([&format!("{direction}load, MB/s")], vec![bare, gateway]);
        println!();
    }
    let peaks = host.processes().into_iter().map(|pid| {
        let status = fs_err::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let (_, peak) = status.split_once("VmHWM:").unwrap();
        peak.split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    });
    let megabytes = peaks.sum::<f64>() * 1024.0 / 1e6;
    println!("Peak resident memory, summed over ramekin's processes: {megabytes:.1} MB.");
}

pub fn streaming() {
    let proxy = Proxy::start();
    let _api = proxy.https(&["api.example.com"], |request| {
        assert_eq!(request.key(), Some("the-real-token"));
        Reply::streamed((0..200).map(|_| {
            thread::sleep(Duration::from_millis(5));
            format!("{}\n", now()).into_bytes()
        }))
    });
    let host = with_client()
        .behind(&proxy)
        .env("TOKEN", "the-real-token")
        .user_config(r#"secrets { TOKEN "api.example.com"; }"#);
    host.write("authority.pem", proxy.authority().pem());
    let image = session_image(&host);
    let client = "NODE_USE_ENV_PROXY=1 node client.mjs stream https://api.example.com";
    let by_hand = format!(
        "TOKEN=the-real-token NODE_EXTRA_CA_CERTS=authority.pem HTTPS_PROXY={} {client}",
        proxy.url(),
    );
    let contenders = vec![
        Contender::new("direct", || [figure(direct(&host, &image, &by_hand))]),
        Contender::new("gateway, with a secret", || [figure(host.session(client))]),
    ];
    print_difference(
        &compare(["Delay of a chunk, ms"], contenders),
        "a streamed chunk",
    );
}
