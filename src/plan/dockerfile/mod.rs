//! The project's Dockerfile.
