//! Carrying bytes between two connections.

use std::io;

use futures_util::FutureExt;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split},
    sync::Semaphore,
};

const SMALL_BUFFER: usize = 4 << 10;
const LARGE_BUFFER: usize = 128 << 10;

/// Large buffers are lent to whoever has data waiting, so hundreds of connections need little memory
/// and a busy one is still fast.
static LARGE_BUFFERS: Semaphore = Semaphore::const_new(24);

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub type Connection = Box<dyn Io>;

/// Copies both ways until both have ended or either fails.
pub async fn join(one: impl Io, other: impl Io) -> io::Result<()> {
    let (from_one, to_one) = split(one);
    let (from_other, to_other) = split(other);
    tokio::try_join!(pump(from_one, to_other), pump(from_other, to_one)).map(drop)
}

/// Copies one way, and passes the end on.
pub async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut small = vec![0; SMALL_BUFFER];
    loop {
        let length = from.read(&mut small).await?;
        if length == 0 {
            // The other side may have closed for good, with its last bytes still to be read.
            return to.shutdown().await.or(Ok(()));
        }
        let loan = (length == SMALL_BUFFER).then(|| LARGE_BUFFERS.try_acquire());
        if let Some(Ok(_loan)) = loan {
            let mut large = Vec::with_capacity(LARGE_BUFFER);
            large.extend_from_slice(&small);
            loop {
                let more = from.read_buf(&mut large).now_or_never();
                to.write_all(&large).await?;
                large.clear();
                if more.transpose()?.is_none_or(|length| length == 0) {
                    break;
                }
            }
        } else {
            to.write_all(&small[..length]).await?;
        }
        to.flush().await?;
    }
}
