//! One self-contained HTML page for a profile, a heap dump or a comparison.
//!
//! The page's own files are in `page/`, and are embedded as they are, so that a build needs no Node. All that comes
//! from a profile travels in compressed, base64 blocks, where no name can be taken for markup.

#![forbid(unsafe_code)]

mod axis;
mod calls;
mod column;
mod comparison;
mod frames;
mod heap;
mod html;
mod labels;
mod outline;
mod payload;
mod profile;
mod rows;
mod spark;
mod stacks;
mod tasks;
mod tree;

pub use comparison::write_comparison;
pub use heap::{HeapPage, HeapRequest};
pub use html::is_page;
pub use profile::{Request, write_profile};
