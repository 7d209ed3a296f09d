//! The user's directory and its copy.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Side {
    Host,
    Copy,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Host, Self::Copy];

    pub fn other(self) -> Self {
        match self {
            Self::Host => Self::Copy,
            Self::Copy => Self::Host,
        }
    }
}

/// A value for each side.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Sides<T> {
    pub host: T,
    pub copy: T,
}

impl<T> Sides<T> {
    pub fn each(mut value: impl FnMut(Side) -> T) -> Self {
        Self {
            host: value(Side::Host),
            copy: value(Side::Copy),
        }
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Host => &self.host,
            Side::Copy => &self.copy,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Host => &mut self.host,
            Side::Copy => &mut self.copy,
        }
    }
}
