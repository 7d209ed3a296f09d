//! The buffers and credit of every stream. All the limits on a tunnel's memory are here.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    io, mem,
    task::{Context, Poll, Waker},
};

use tokio::io::ReadBuf;

use super::frame::{Frame, Kind, violation};

pub const MOST_STREAMS: usize = 1024;
/// What either end may send on a new stream before it hears back.
pub const FIRST_WINDOW: usize = 16 << 10;
const LARGEST_WINDOW: usize = 2 << 20;
/// Busy streams get larger windows out of this, which they all share.
const SPARE_WINDOW: usize = 6 << 20;
/// Data waits once this much is queued for the relay.
const QUEUED_DATA: usize = 256 << 10;

#[derive(Default)]
struct Channel {
    inbox: VecDeque<u8>,
    /// The most that can be in flight and in the inbox together.
    window: usize,
    /// What has been read and not yet given back as credit.
    consumed: usize,
    /// What we may still send.
    credit: usize,
    sent_end: bool,
    received_end: bool,
    closed: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Channel {
    fn wake(&mut self) {
        wake(&mut self.reader);
        wake(&mut self.writer);
    }
}

#[derive(Default)]
pub struct State {
    channels: HashMap<u32, Channel>,
    last_id: u32,
    lent_window: usize,
    outbox: Vec<u8>,
    /// Streams that wait for the outbox to empty.
    blocked: HashSet<u32>,
    sender: Option<Waker>,
    receiver: Option<Waker>,
    ended: bool,
}

impl State {
    /// Opens a stream to a port in the container.
    pub fn open(&mut self, port: u16) -> Option<u32> {
        let id = self.last_id.checked_add(2)?;
        self.last_id = id;
        self.insert(id).then(|| {
            self.send(Kind::Open, port.into(), id);
            id
        })
    }

    /// Takes a stream that the relay opened, unless there are too many.
    pub fn accept(&mut self, id: u32) -> io::Result<bool> {
        if id.is_multiple_of(2) || self.channels.contains_key(&id) {
            return Err(violation("a stream id that is not its to use"));
        }
        let accepted = self.insert(id);
        if !accepted {
            self.send(Kind::Close, 0, id);
        }
        Ok(accepted)
    }

    fn insert(&mut self, id: u32) -> bool {
        let room = self.channels.len() < MOST_STREAMS && !self.ended;
        if room {
            let channel = Channel {
                window: FIRST_WINDOW,
                credit: FIRST_WINDOW,
                ..Channel::default()
            };
            self.channels.insert(id, channel);
        }
        room
    }

    pub fn receive_data(&mut self, id: u32, data: &[u8]) -> io::Result<()> {
        // Frames for a stream that we have let go of may still be on their way.
        let Some(channel) = self.channels.get_mut(&id) else {
            return Ok(());
        };
        if channel.inbox.len() + channel.consumed + data.len() > channel.window {
            return Err(violation("more than its credit"));
        }
        channel.inbox.extend(data);
        wake(&mut channel.reader);
        Ok(())
    }

    pub fn receive_control(&mut self, frame: Frame) {
        if let Some(channel) = self.channels.get_mut(&frame.id) {
            match frame.kind {
                Kind::Credit => channel.credit = channel.credit.saturating_add(frame.value),
                Kind::End => channel.received_end = true,
                _ => channel.closed = true,
            }
            channel.wake();
        }
    }

    pub fn poll_read(
        &mut self,
        id: u32,
        context: &Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let channel = self.channels.get_mut(&id).ok_or_else(reset)?;
        if channel.inbox.is_empty() {
            if channel.received_end {
                return Poll::Ready(Ok(()));
            } else if channel.closed {
                return Poll::Ready(Err(reset()));
            }
            channel.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        let (front, _) = channel.inbox.as_slices();
        let length = front.len().min(buffer.remaining());
        buffer.put_slice(&front[..length]);
        channel.inbox.drain(..length);
        channel.consumed += length;
        if channel.consumed >= channel.window / 2 {
            let growth = channel
                .window
                .min(LARGEST_WINDOW - channel.window)
                .min(SPARE_WINDOW - self.lent_window);
            channel.window += growth;
            self.lent_window += growth;
            let credit = mem::take(&mut channel.consumed) + growth;
            self.send(Kind::Credit, credit, id);
        }
        Poll::Ready(Ok(()))
    }

    pub fn poll_write(
        &mut self,
        id: u32,
        context: &Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let open = self
            .channels
            .get_mut(&id)
            .filter(|channel| !channel.closed && !channel.sent_end);
        let channel = open.ok_or_else(reset)?;
        let full = self.outbox.len() >= QUEUED_DATA;
        if full || channel.credit == 0 {
            channel.writer = Some(context.waker().clone());
            if full {
                self.blocked.insert(id);
            }
            return Poll::Pending;
        }
        let length = data.len().min(channel.credit).min(QUEUED_DATA);
        channel.credit -= length;
        self.send(Kind::Data, length, id);
        self.outbox.extend_from_slice(&data[..length]);
        Poll::Ready(Ok(length))
    }

    pub fn shut_down(&mut self, id: u32) {
        if let Some(channel) = self.channels.get_mut(&id)
            && !mem::replace(&mut channel.sent_end, true)
        {
            self.send(Kind::End, 0, id);
        }
    }

    pub fn release(&mut self, id: u32) {
        self.blocked.remove(&id);
        if let Some(channel) = self.channels.remove(&id) {
            self.lent_window -= channel.window - FIRST_WINDOW;
            if !channel.closed {
                self.send(Kind::Close, 0, id);
            }
        }
    }

    /// Swaps all that is queued for the relay into the empty `batch`.
    pub fn poll_batch(&mut self, context: &Context, batch: &mut Vec<u8>) -> Poll<()> {
        if self.outbox.is_empty() {
            self.sender = Some(context.waker().clone());
            return Poll::Pending;
        }
        mem::swap(&mut self.outbox, batch);
        for id in self.blocked.drain() {
            if let Some(channel) = self.channels.get_mut(&id) {
                wake(&mut channel.writer);
            }
        }
        wake(&mut self.receiver);
        Poll::Ready(())
    }

    /// Frames from the relay cause frames to it, so a relay that does not read is not read either.
    pub fn poll_room(&mut self, context: &Context) -> Poll<()> {
        if self.outbox.len() < 4 * QUEUED_DATA {
            return Poll::Ready(());
        }
        self.receiver = Some(context.waker().clone());
        Poll::Pending
    }

    /// Fails every stream, now that the relay has gone.
    pub fn end(&mut self) {
        self.ended = true;
        for channel in self.channels.values_mut() {
            channel.closed = true;
            channel.wake();
        }
    }

    #[cfg(test)]
    pub fn buffered(&self) -> usize {
        let inboxes = self.channels.values().map(|channel| channel.inbox.len());
        self.outbox.len() + inboxes.sum::<usize>()
    }

    fn send(&mut self, kind: Kind, value: usize, id: u32) {
        self.outbox.extend(Frame { kind, value, id }.encode());
        wake(&mut self.sender);
    }
}

fn wake(waker: &mut Option<Waker>) {
    if let Some(waker) = waker.take() {
        waker.wake();
    }
}

fn reset() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}
