//! State that several connections share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutex that outlives a panic, so that one connection's failure does not end the others.
#[derive(Default)]
pub struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
