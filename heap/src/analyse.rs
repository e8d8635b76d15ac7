//! Chooses where an analysis keeps its arrays, and leaves an index for the next question.

use std::io::ErrorKind;

use crate::graph::NODE_BYTES;
use crate::store::{Draft, Store, available_bytes};
use crate::{Error, Progress, Shelf, Snapshot, Source, Stamp};

/// A smaller dump is analysed in memory, in less time than an index is worth.
const LEAST_BYTES: u64 = 32 << 20;
const LEAST_OBJECTS: u64 = 500_000;
/// For each object: what an index takes, with a usual number of references.
const INDEX_BYTES: u64 = 64;

#[derive(Default)]
pub struct Options<'a> {
    /// Without one, a large dump's arrays are temporary files in `TMPDIR`.
    pub shelf: Option<&'a Shelf>,
    /// That of the input, from before it was read. Without one no index is left.
    pub stamp: Option<&'a Stamp>,
    /// About the input as a whole, to be given again with each answer.
    pub warnings: Vec<String>,
    pub progress: Progress<'a>,
}

pub(crate) struct Size {
    pub objects: u64,
    /// Of the profile, unpacked.
    pub bytes: u64,
    /// Of our copy of the dump, if it needs one.
    pub copied_bytes: u64,
}

pub(crate) fn analyse(
    size: Size,
    mut source: Source,
    has_read_failed: bool,
    options: &Options<'_>,
    build: impl Fn(Source, Store) -> Result<Snapshot, Error>,
) -> Result<Snapshot, Error> {
    if size.bytes < LEAST_BYTES && size.objects < LEAST_OBJECTS {
        return build(source, Store::default());
    }
    let folder = options.shelf.map_or_else(std::env::temp_dir, |shelf| shelf.folder().to_owned());
    let is_tight = available_bytes().is_some_and(|bytes| bytes < size.objects * NODE_BYTES);
    // The next read may succeed where the system has failed this one.
    let stamp = options.stamp.filter(|_| !has_read_failed);
    let on_disk = || {
        let bytes = size.objects * INDEX_BYTES + size.copied_bytes;
        let draft = options.shelf.zip(stamp).map(|(shelf, stamp)| shelf.draft(stamp, bytes));
        let Some(draft) = draft.transpose()?.flatten() else {
            return build(
                source.clone(),
                Store { folder: Some(folder.clone()), is_lasting: false, is_tight },
            );
        };
        let store = Store { folder: Some(draft.folder().to_owned()), is_lasting: true, is_tight };
        complete(build(source.clone(), store)?, draft, options)
    };
    let is_full =
        |error: &std::io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    let result = match (on_disk(), options.shelf) {
        (Err(Error::Index(error)), Some(shelf)) if is_full(&error) => {
            shelf.shrink_to(0);
            on_disk()
        }
        (result, _) => result,
    };
    match result {
        Err(error @ Error::Index(_)) if !is_tight => {
            source.warnings.push(format!("{}: {error}; the analysis was done in memory", folder.display()));
            build(source, Store::default())
        }
        Err(Error::Index(error)) => Err(Error::NoRoom(folder, error)),
        result => result,
    }
}

/// The waste is worked out now, since any later question is to be answered at once.
fn complete(mut snapshot: Snapshot, draft: Draft, options: &Options<'_>) -> Result<Snapshot, Error> {
    if let Some(waste) = snapshot.waste(options.progress)? {
        let bytes =
            postcard::to_stdvec(&waste).map_err(|error| Error::Index(std::io::Error::other(error)))?;
        snapshot.waste = Some(snapshot.store.keep(Snapshot::WASTE, &bytes)?);
    }
    snapshot.graph.release();
    snapshot.save(draft.folder())?;
    draft.finish().map_err(Error::Index)?;
    options.shelf.into_iter().for_each(Shelf::tidy);
    Ok(snapshot)
}
