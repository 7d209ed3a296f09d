//! A session's container, from the command line to its removal.

mod harness;
