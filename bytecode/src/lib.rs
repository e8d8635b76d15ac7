//! Rewrites Java class files, bytes to bytes.
