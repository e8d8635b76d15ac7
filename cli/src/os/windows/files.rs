//! Writing output files, and telling them from inputs.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use hprofrs_writer::ScratchName;
use same_file::Handle;

/// A filled and locked file in `folder`. Unless it is private, who may read it is for the folder to say.
pub fn draft(
    folder: &Path,
    _replaced: Option<Metadata>,
    is_private: bool,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<(ScratchName, File)> {
    let mut name = ScratchName::new(folder);
    let file = name.create(is_private)?;
    fill(&file).map(|()| (name, file))
}

/// Lets only our user read it.
pub fn make_private(path: &Path) -> io::Result<()> {
    hprofrs_writer::make_private(&File::open(path)?, path)
}

/// Making a link takes a privilege here, and each user has a temporary folder of their own.
pub fn is_planted(_path: &Path) -> bool {
    false
}

/// The input `-` is stdin.
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = if input == Path::new("-") { Handle::stdin() } else { Handle::from_path(input) };
    matches!((input, Handle::from_path(output)), (Ok(one), Ok(other)) if one == other)
}
