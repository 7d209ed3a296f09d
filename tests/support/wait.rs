//! Waiting for something to happen, in place of sleeping.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a hung test waits this long, even on a machine that is building images meanwhile.
const PATIENCE: Duration = Duration::from_mins(2);

/// The first value that `probe` gives, or `None` when patience runs out.
pub(super) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(value) = probe() {
            return Some(value);
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
    None
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else {
        panic!("gave up waiting: {what}");
    };
    value
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
