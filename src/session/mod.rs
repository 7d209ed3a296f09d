//! One launch, from start to teardown.

pub mod guard;
