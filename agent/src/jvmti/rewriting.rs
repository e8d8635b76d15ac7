//! The events and calls that class rewriting needs.
