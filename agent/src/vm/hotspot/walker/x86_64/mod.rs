//! How HotSpot lays out frames on x86-64.

mod frames;
pub mod instructions;

pub use frames::*;
pub use instructions::{after_frame_setup, builds_expected_frames};
