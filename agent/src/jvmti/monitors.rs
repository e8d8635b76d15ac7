//! The events and calls that tell of locks.
