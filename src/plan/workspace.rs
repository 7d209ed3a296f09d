//! The workspace's mounts and protections.
