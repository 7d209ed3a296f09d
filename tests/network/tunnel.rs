use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener},
    thread,
};

use super::host_behind;
use crate::support::{Proxy, Reply, TOOLS_IMAGE, TestHost};

const ALLOW: &str = r#"network { allow "a.test"; }"#;

#[test]
#[ignore = "needs an engine"]
fn the_container_has_only_loopback() {
    for config in ["", r#"network "none""#] {
        let host = TestHost::new().stand_in().tools_image().user_config(config);
        host.session("ls /sys/class/net")
            .run()
            .success()
            .stdout_is("lo\n");
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_refusal_names_the_host_and_is_listed_at_exit() {
    let proxy = Proxy::start();
    let output = host_behind(&proxy, ALLOW)
        .session("curl -s http://b.test; curl -sS https://c.test")
        .run();
    output
        .code(56)
        .stdout_has("b.test is not an allowed host; the user can run `ramekin allow b.test`")
        .stderr_has("refused b.test, c.test;");
    assert!(proxy.asked().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn a_hello_for_another_name_is_cut() {
    let proxy = Proxy::start();
    let server = proxy.https(&["a.test", "b.test"], |_| Reply::ok("reached"));
    let host = host_behind(&proxy, ALLOW);
    host.session("curl -s --connect-to b.test:443:a.test:443 https://b.test")
        .run()
        .code(35);
    assert!(server.requests().is_empty());
    host.ramekin(["network", "log"])
        .run()
        .success()
        .stdout_has("cut");
}

#[test]
#[ignore = "needs an engine"]
fn no_connection_is_refused_at_the_start_or_after_the_relay_is_killed() {
    let proxy = Proxy::start();
    let _server = proxy.https(&["a.test"], |_| Reply::ok("x"));
    // The relay runs in the container, so this ends no process outside it.
    let script = "for round in 1 2 3; do
        curl -sS --parallel --parallel-immediate 'https://a.test/[1-20]' || exit
        relay=$(pgrep -x ramekin-relay) && kill -9 $relay || exit
        while kill -0 $relay 2>/dev/null; do :; done
    done";
    let config = format!("{ALLOW}; env {{ NODE_OPTIONS \"--require /missing.js\"; }}");
    host_behind(&proxy, &config)
        .session(script)
        .run()
        .success()
        .stdout_is(&"x".repeat(60));
}

#[test]
#[ignore = "needs an engine"]
fn the_agent_has_its_own_status_environment_and_no_strange_child() {
    let host = host_behind(&Proxy::start(), r#"env { LC_ALL "xx_XX.UTF-8"; }"#);
    let script = "echo ${PERL_BADLANG-unset} [$(cat /proc/$$/task/$$/children | wc -w)]; ls /proc/$$/fd; exit 7";
    host.session(script)
        .run()
        .code(7)
        .stdout_is("unset [1]\n0\n1\n2\n")
        .lacks("locale");
    host.ramekin(["shell", "--", "no-such-program"])
        .run()
        .code(127);
}

#[test]
#[ignore = "needs an engine"]
fn much_data_crosses_intact_in_both_directions_with_a_half_close() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut all = Vec::new();
            client.read_to_end(&mut all).unwrap();
            client.write_all(&all).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
        }
    });
    // The first connection is made before the relay is up, and the second after.
    let script = format!(
        r#"for round in 1 2; do perl -MIO::Socket::INET -e '
            my $socket = IO::Socket::INET->new("127.0.0.1:{port}") or die $!;
            my $data = pack "N*", 1 .. 3e6;
            print $socket $data; shutdown $socket, 1; local $/;
            print <$socket> eq $data ? "same\n" : "different\n"'; done"#
    );
    let host = host_behind(
        &Proxy::start(),
        &format!("network {{ host-ports {port}; }}"),
    );
    host.session(&script)
        .run()
        .success()
        .stdout_is("same\nsame\n");
}

#[test]
#[ignore = "needs an engine"]
fn five_hundred_clients_that_never_read_leave_memory_bounded() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            thread::spawn(move || client.write_all(&vec![0; 1 << 20]));
        }
    });
    let script = format!(
        r#"echo started; read go; perl -MIO::Socket::INET -e '$| = 1;
            my @all = map {{ IO::Socket::INET->new("127.0.0.1:31280") or die $! }} 1 .. 500;
            print $_ "CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\n" for @all;
            read $_, my $start, 40000 for @all;
            print "all flowing\n"; <STDIN>'"#
    );
    let host = host_behind(
        &Proxy::start(),
        &format!("network {{ allow \"127.0.0.1:{port}\"; }}"),
    );
    let mut session = host.session(&script).spawn();
    session.wait_for_stdout("started");
    let before = peak_memory(&host);
    session.send("\n");
    session.wait_for_stdout("all flowing");
    let growth = peak_memory(&host) - before;
    assert!(growth < 16 << 10, "{growth} KiB");
}

/// The most memory that the host's ramekin processes have had, in KiB.
fn peak_memory(host: &TestHost) -> u64 {
    let peak = |pid| {
        let status = fs_err::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.unwrap()
            .trim()
            .trim_end_matches(" kB")
            .parse::<u64>()
            .unwrap()
    };
    host.processes().into_iter().map(peak).sum()
}

#[test]
#[ignore = "needs an engine"]
fn an_image_without_perl_waits_for_the_relay_and_trusts_the_session() {
    let proxy = Proxy::start();
    let _server = proxy.https(&["a.test"], |request| {
        Reply::ok(request.key().unwrap().len().to_string())
    });
    let host = TestHost::new().stand_in().behind(&proxy);
    let host = host.user_config(
        r#"image "ramekin-test-no-perl"; secrets { KEY "a.test" command="echo 12345"; }"#,
    );
    let build = host.shell("docker build --quiet --tag ramekin-test-no-perl -");
    build
        .stdin(format!("FROM {TOOLS_IMAGE}\nRUN rm /usr/bin/perl\n"))
        .run()
        .success();
    host.session(r#"curl -sS -H "x-api-key: $KEY" https://a.test"#)
        .run()
        .success()
        .stdout_is("5");
}
