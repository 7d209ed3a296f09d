//! An agent's state on the host: its history, its login and its answers.
