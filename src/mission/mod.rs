//! Unattended runs: one prompt, or a list of them.
