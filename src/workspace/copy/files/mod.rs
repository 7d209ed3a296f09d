//! The files of the work tree: looking, deciding and writing.

pub mod decide;
pub mod merge;
pub mod scan;
pub mod write;

/// The name of the directory where new files wait until they are whole.
pub const STAGING: &str = ".ramekin-staging";
