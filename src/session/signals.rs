//! The signals that end a command.

use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Error, Result};

const FATAL: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// A handler cannot be removed, so while nothing listens, this makes the signals act as usual.
static UNHEARD: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let unheard = Arc::new(AtomicBool::new(true));
    for number in FATAL {
        // This fails only for signals that cannot be handled.
        let _ = signal_hook::flag::register_conditional_default(number, unheard.clone());
    }
    unheard
});

pub struct Signals(Vec<(i32, Signal)>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        UNHEARD.store(false, Ordering::SeqCst);
        let listen = |number| Ok((number, signal(SignalKind::from_raw(number))?));
        FATAL
            .into_iter()
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// Waits for one, and gives it as the error to end with.
    pub async fn next(&mut self) -> Error {
        std::future::poll_fn(|context| {
            let mut arrived = self.0.iter_mut().filter_map(|(number, signal)| {
                signal.poll_recv(context).is_ready().then_some(*number)
            });
            arrived.next().map_or(std::task::Poll::Pending, |number| {
                Error::cancelled(number).into()
            })
        })
        .await
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        UNHEARD.store(true, Ordering::SeqCst);
    }
}

/// Runs `work` to its end on this thread.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A read of stdin cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    result
}

/// Runs `work` until it ends or a signal arrives, which drops it and so kills its child processes.
pub fn cancellable<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(async {
        let mut signals = Signals::listen()?;
        tokio::select! {
            biased;
            cancelled = signals.next() => Err(cancelled),
            result = work => result,
        }
    })
}
