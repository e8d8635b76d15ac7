//! The events that tell of generated code.
