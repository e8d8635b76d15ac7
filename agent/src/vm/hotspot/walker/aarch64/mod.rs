//! How HotSpot lays out frames on aarch64.

mod frames;
pub mod instructions;

pub use frames::*;
pub use instructions::{after_frame_setup, builds_expected_frames};
