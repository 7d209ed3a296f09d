//! The gateway over in-memory streams.
