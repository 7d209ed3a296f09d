//! The appended system prompt.
