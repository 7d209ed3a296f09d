//! A plan as a compose file.
