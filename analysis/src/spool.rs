//! Where rows wait until every input has been seen, and their compact form there.

use std::io;
use std::ops::Range;

use hprofrs_model::{NameId, Rows, Site, TraceId, Values};

use crate::spark::Context;

/// Keeps bytes, as in a temporary file.
pub trait Spool: Send {
    /// Gives their place.
    fn store(&mut self, bytes: &[u8]) -> io::Result<Range<u64>>;
    fn load(&mut self, place: Range<u64>) -> io::Result<Vec<u8>>;
}

impl Spool for Vec<u8> {
    fn store(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        self.extend_from_slice(bytes);
        Ok((self.len() - bytes.len()) as u64..self.len() as u64)
    }

    fn load(&mut self, place: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self[place.start as usize..place.end as usize].to_vec())
    }
}

/// A trace and a weight, which is all that most rows have, and then a class, a count, an inclusive weight and a context.
type Packed = (usize, u64, Option<(Option<usize>, u64, Option<u64>, Option<(usize, Option<u64>)>)>);

/// Gives the trace of a row that is wanted.
pub(crate) type Resolve<'a> = dyn FnMut(TraceId, Option<Context>) -> Option<TraceId> + 'a;

/// `translate` gives the site that each row is kept under.
pub(crate) fn pack(
    rows: &Rows,
    bytes: &mut Vec<u8>,
    mut translate: impl FnMut(Site) -> (Site, Option<Context>),
) -> postcard::Result<()> {
    let Values { weight, count, inclusive } = rows.unlisted;
    *bytes = postcard::to_extend(&(rows.len(), weight, count, inclusive), std::mem::take(bytes))?;
    for (site, Values { weight, count, inclusive }) in rows.iter() {
        let (Site { class, trace }, context) = translate(site);
        let rest =
            (class.map(NameId::index), count, inclusive, context.map(|it| (it.trace.index(), it.task)));
        let packed: Packed = (trace.index(), weight, (rest != (None, 0, None, None)).then_some(rest));
        *bytes = postcard::to_extend(&packed, std::mem::take(bytes))?;
    }
    Ok(())
}

/// Takes the next table off `bytes`, with the rows of the wanted traces. Rows that have become equal are added up.
pub(crate) fn unpack(bytes: &mut &[u8], resolve: &mut Resolve) -> postcard::Result<Rows> {
    let ((length, weight, count, inclusive), after) = postcard::take_from_bytes(bytes)?;
    *bytes = after;
    let mut rows = Rows::default();
    rows.unlisted = Values { weight, count, inclusive };
    rows.reserve(length);
    for _ in 0..length {
        let ((trace, weight, rest), after): (Packed, _) = postcard::take_from_bytes(bytes)?;
        *bytes = after;
        let (class, count, inclusive, context) = rest.unwrap_or_default();
        let context = context.map(|(trace, task)| Context { trace: TraceId::from_index(trace), task });
        if let Some(trace) = resolve(TraceId::from_index(trace), context) {
            rows.add(
                Site { class: class.map(NameId::from_index), trace },
                Values { weight, count, inclusive },
            );
        }
    }
    Ok(rows)
}
