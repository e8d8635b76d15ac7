mod child;
mod files;
mod folders;

pub use child::*;
pub use files::*;
pub use folders::*;
