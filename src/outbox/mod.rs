//! Changes that an agent proposes to the user's agent config.
