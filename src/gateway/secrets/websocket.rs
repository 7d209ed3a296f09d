//! Masking secrets in what a WebSocket server sends (RFC 6455).

use std::io;

use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, split,
};

use super::scrub::Scrubber;
use crate::gateway::pump::{Io, pump};

const FINAL: u8 = 0x80;
/// Bits that only an extension such as compression sets.
const RESERVED: u8 = 0x70;
const CONTROL: u8 = 0x08;
const OPCODE: u8 = 0x0f;
const CONTINUATION: u8 = 0;
const LONGEST_SHORT: u8 = 125;
/// A longer frame is passed on in fragments.
const LONGEST_FRAGMENT: u64 = 32 << 10;

pub async fn join(client: impl Io, server: impl Io, scrubber: Scrubber) -> io::Result<()> {
    let (from_client, to_client) = split(client);
    let (from_server, to_server) = split(server);
    let inward = scrub(BufReader::new(from_server), to_client, scrubber);
    tokio::try_join!(pump(from_client, to_server), inward).map(drop)
}

async fn scrub(
    mut server: impl AsyncBufRead + Unpin,
    mut client: impl AsyncWrite + Unpin,
    mut scrubber: Scrubber,
) -> io::Result<()> {
    while !server.fill_buf().await?.is_empty() {
        let [flags, length] = server.read_u16().await?.to_be_bytes();
        let control = flags & CONTROL != 0;
        let mut left = match length {
            0..=LONGEST_SHORT if flags & RESERVED == 0 => length.into(),
            126 if flags & RESERVED == 0 && !control => server.read_u16().await?.into(),
            127 if flags & RESERVED == 0 && !control => server.read_u64().await?,
            _ => {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidData,
                    "a frame that cannot be checked",
                ));
            }
        };
        let mut opcode = flags & OPCODE;
        loop {
            let size = left.min(LONGEST_FRAGMENT);
            let mut payload = vec![0; usize::try_from(size).map_err(io::Error::other)?];
            server.read_exact(&mut payload).await?;
            left -= size;
            let last = if left == 0 { flags & FINAL } else { 0 };
            let safe = match (control, last) {
                (true, _) => scrubber.mask(&payload),
                (false, 0) => scrubber.push(&payload),
                (false, _) => [scrubber.push(&payload), scrubber.finish()].concat(),
            };
            client.write_all(&frame(last | opcode, &safe)).await?;
            opcode = CONTINUATION;
            if left == 0 {
                break;
            }
        }
        client.flush().await?;
    }
    client.shutdown().await
}

fn frame(flags: u8, payload: &[u8]) -> Vec<u8> {
    let length = match (u8::try_from(payload.len()), u16::try_from(payload.len())) {
        (Ok(short @ 0..=LONGEST_SHORT), _) => vec![short],
        (_, Ok(medium)) => [&[126][..], &medium.to_be_bytes()].concat(),
        _ => [&[127][..], &(payload.len() as u64).to_be_bytes()].concat(),
    };
    [&[flags], length.as_slice(), payload].concat()
}
