//! Looking after a machine: trying it out, updating its images and clearing away what is unused.

pub mod doctor;
pub mod prune;
mod subject;
pub mod update;

pub use subject::Subject;
