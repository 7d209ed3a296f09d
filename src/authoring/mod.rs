//! Writing and checking config for the user.
