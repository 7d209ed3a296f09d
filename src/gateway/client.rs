//! One HTTP/1.1 connection to a server.

use std::io;

use hyper::{Request, Response, body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::task::AbortHandle;

use super::{pump::Io, refusal::Body};

/// The most that is buffered in each direction, and so the longest head of a request or a reply.
pub const HTTP_BUFFER: usize = 32 << 10;

pub struct Client {
    sender: http1::SendRequest<Body>,
    connection: AbortHandle,
}

impl Client {
    pub async fn new(connection: impl Io + 'static) -> io::Result<Self> {
        let (sender, connection) = http1::Builder::new()
            .max_buf_size(HTTP_BUFFER)
            .preserve_header_case(true)
            .title_case_headers(true)
            .handshake(TokioIo::new(connection))
            .await
            .map_err(io::Error::other)?;
        Ok(Self {
            sender,
            connection: tokio::spawn(connection.with_upgrades()).abort_handle(),
        })
    }

    /// Waits for the last exchange to finish, and says whether the server will take another.
    pub async fn is_reusable(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    pub async fn send(&mut self, request: Request<Body>) -> io::Result<Response<Incoming>> {
        self.sender
            .send_request(request)
            .await
            .map_err(io::Error::other)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.connection.abort();
    }
}
