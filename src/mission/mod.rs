//! Missions: launches in a row, each given the answers of those before it.

mod itinerary;
mod prompt;
mod run;
mod runner;

pub use itinerary::{Itinerary, Progress, Stage};
pub use run::{Run, State};
pub use runner::{Event, Operator, Runner};
