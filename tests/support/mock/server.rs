//! An HTTP server that records requests and answers them with a closure.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{HeaderMap, HeaderName};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::Authority;
use crate::support::wait_for;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// `Null` for a body that is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Reply(hyper::Response<UnsyncBoxBody<Bytes, Infallible>>);

impl Reply {
    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self(hyper::Response::new(Full::new(body.into()).boxed_unsync()))
    }

    pub fn json(value: &Value) -> Self {
        Self::ok(value.to_string()).header("content-type", "application/json")
    }

    /// Sends each chunk as the iterator gives it. The iterator may block.
    pub fn streamed(chunks: impl Iterator<Item = Vec<u8>> + Send + 'static) -> Self {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        std::thread::spawn(move || {
            let mut chunks = chunks;
            chunks.try_for_each(|chunk| sender.blocking_send(chunk))
        });
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        Self::from_stream(chunks.map(Bytes::from))
    }

    /// Headers, and then nothing for ever.
    pub fn stalled() -> Self {
        Self::from_stream(stream::pending())
    }

    pub fn status(mut self, status: u16) -> Self {
        *self.0.status_mut() = status.try_into().unwrap();
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        let name = HeaderName::from_static(name);
        self.0.headers_mut().append(name, value.parse().unwrap());
        self
    }

    fn from_stream(chunks: impl stream::Stream<Item = Bytes> + Send + 'static) -> Self {
        let body = StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk))));
        Self(hyper::Response::new(body.boxed_unsync()))
    }
}

struct Site {
    handler: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
}

/// Listens on a free port of 127.0.0.1 until dropped. Handlers may block.
pub struct Server {
    port: u16,
    secure: bool,
    site: Arc<Site>,
    runtime: Option<Runtime>,
}

impl Server {
    pub fn http(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, handler)
    }

    pub fn https(
        authority: &Authority,
        names: &[&str],
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::start(Some(authority.server_config(names).into()), handler)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        let scheme = if self.secure { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_request(&self, test: impl Fn(&Request) -> bool) -> Request {
        wait_for("a matching request arrives", || {
            self.requests().into_iter().find(&test)
        })
    }

    fn start(
        tls: Option<TlsAcceptor>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let runtime = runtime();
        let site = Arc::new(Site {
            handler: Box::new(handler),
            requests: Mutex::default(),
        });
        let (port, secure) = (listener.local_addr().unwrap().port(), tls.is_some());
        runtime.spawn(accept(listener, tls, Arc::clone(&site)));
        Self {
            port,
            secure,
            site,
            runtime: Some(runtime),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // An ordinary drop would wait for handlers that block.
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub(super) fn runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().unwrap()
}

async fn accept(listener: std::net::TcpListener, tls: Option<TlsAcceptor>, site: Arc<Site>) {
    let listener = TcpListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let (tls, site) = (tls.clone(), Arc::clone(&site));
        tokio::spawn(async move {
            match tls {
                None => serve(stream, site).await,
                Some(tls) => {
                    if let Ok(stream) = tls.accept(stream).await {
                        serve(stream, site).await;
                    }
                }
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, site: Arc<Site>) {
    let service = hyper::service::service_fn(|request: hyper::Request<Incoming>| {
        let site = Arc::clone(&site);
        async move {
            let (head, body) = request.into_parts();
            let request = Request {
                method: head.method.to_string(),
                path: head
                    .uri
                    .path_and_query()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
                headers: head.headers,
                body: body
                    .collect()
                    .await
                    .map_err(std::io::Error::other)?
                    .to_bytes(),
            };
            site.requests.lock().unwrap().push(request.clone());
            let reply = tokio::task::spawn_blocking(move || (site.handler)(&request)).await?;
            Ok::<_, std::io::Error>(reply.0)
        }
    });
    let _ = http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
