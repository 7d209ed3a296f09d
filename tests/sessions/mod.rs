//! Sessions that outlive a terminal, and the services beside them.

mod background;
mod output;
mod services;
