//! The rules and variables that the gateway needs.
