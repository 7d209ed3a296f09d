//! A session's only way out to the network.
