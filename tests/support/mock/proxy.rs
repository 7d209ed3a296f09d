//! The host's upstream proxy, through which tests serve real host names from loopback.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use super::{Authority, Reply, Request, Server};

/// One request to the proxy.
#[derive(Clone, Debug)]
pub struct Asked {
    pub host: String,
    pub port: u16,
    pub served: bool,
    /// The request line and the headers.
    pub head: String,
}

#[derive(Default)]
struct State {
    routes: HashMap<String, u16>,
    asked: Vec<Asked>,
}

/// Connects the names that it was given to ports on loopback, and answers 403 to the rest.
pub struct Proxy {
    port: u16,
    authority: Authority,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

impl Proxy {
    pub fn start() -> Self {
        let runtime = super::server::runtime();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, Arc::clone(&shared)));
            }
        });
        Self {
            port,
            authority: Authority::shared(),
            state,
            _runtime: runtime,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Signs the certificates of the servers that [`https`](Self::https) starts.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Sends `host`, or only `host:port`, to a port on loopback.
    pub fn route(&self, host: &str, port: u16) {
        self.state
            .lock()
            .unwrap()
            .routes
            .insert(host.to_owned(), port);
    }

    /// Serves `https://NAME` for each name, for as long as the result is kept.
    #[must_use]
    pub fn https(
        &self,
        names: &[&str],
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Server {
        let server = Server::https(&self.authority, names, handler);
        for name in names {
            self.route(&format!("{name}:443"), server.port());
        }
        server
    }

    /// Serves `http://NAME`, for as long as the result is kept.
    #[must_use]
    pub fn http(
        &self,
        name: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Server {
        let server = Server::http(handler);
        self.route(&format!("{name}:80"), server.port());
        server
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.state.lock().unwrap().asked.clone()
    }

    /// The hosts that were asked for, sorted, each once.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts: Vec<_> = self.asked().into_iter().map(|asked| asked.host).collect();
        hosts.sort();
        hosts.dedup();
        hosts
    }
}

async fn relay(client: TcpStream, state: Arc<Mutex<State>>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    let (host, port) = destination(&head).ok_or(io::ErrorKind::InvalidData)?;
    let route = {
        let mut state = state.lock().unwrap();
        let route = state.routes.get(&format!("{host}:{port}"));
        let route = route.or(state.routes.get(&host)).copied();
        state.asked.push(Asked {
            host,
            port,
            served: route.is_some(),
            head: head.clone(),
        });
        route
    };
    let Some(route) = route else {
        let refusal = b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
        return client.write_all(refusal).await;
    };
    let mut server = TcpStream::connect(("127.0.0.1", route)).await?;
    server.set_nodelay(true)?;
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        // The next request on this connection might be for another host.
        let head = head.replacen("\r\n", "\r\nconnection: close\r\n", 1);
        server.write_all(head.as_bytes()).await?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

fn destination(head: &str) -> Option<(String, u16)> {
    let target: hyper::Uri = head.split(' ').nth(1)?.parse().ok()?;
    Some((target.host()?.to_owned(), target.port_u16().unwrap_or(80)))
}
