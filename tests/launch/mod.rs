//! A session's container, from the command line to its removal.

mod compose;
mod container;
mod engine;
mod harness;
mod images;
mod mounts;
mod paths;
mod pipes;
mod teardown;
mod terminal;
