//! A long list of numbers, which `page/columns.js` reads.
//!
//! They are LEB128, in pieces that are each a zlib stream. So neither side holds more than a piece uncompressed, and
//! the page can answer its user between two of them.

use zlib_rs::{DeflateConfig, ReturnCode, Strategy, compress_bound, compress_slice};

const PIECE_BYTES: usize = 1 << 19;
/// This much of a piece decides how it is compressed.
const SAMPLE_BYTES: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Column {
    pieces: Vec<Vec<u8>>,
    pending: Vec<u8>,
}

impl Column {
    #[inline]
    pub fn push(&mut self, number: u64) {
        push_number(&mut self.pending, number);
        if self.pending.len() >= PIECE_BYTES {
            self.end_piece();
        }
    }

    /// Negative numbers become the odd ones.
    pub fn push_signed(&mut self, number: i64) {
        self.push(((number << 1) ^ (number >> 63)) as u64);
    }

    pub fn into_pieces(mut self) -> Vec<Vec<u8>> {
        if !self.pending.is_empty() {
            self.end_piece();
        }
        self.pieces
    }

    /// Among small numbers without a pattern, the search for repeats is at its slowest and makes the result larger.
    fn end_piece(&mut self) {
        let spare = self.pending.len().saturating_sub(SAMPLE_BYTES) / 2;
        let sample = &self.pending[spare..self.pending.len() - spare];
        let [searched, plain] =
            [Strategy::Default, Strategy::HuffmanOnly].map(|strategy| deflate_with(sample, strategy).len());
        // A whole piece has more to repeat than a sample.
        let strategy = if searched <= plain + plain / 20 { Strategy::Default } else { Strategy::HuffmanOnly };
        self.pieces.push(deflate_with(&self.pending, strategy));
        self.pending.clear();
    }
}

impl FromIterator<u64> for Column {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        let mut column = Self::default();
        numbers.into_iter().for_each(|number| column.push(number));
        column
    }
}

#[inline]
pub(crate) fn push_number(bytes: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        bytes.push(number as u8);
    } else {
        leb128::write::unsigned(bytes, number).expect("a vector takes any write");
    }
}

/// Gives a zlib stream.
pub(crate) fn deflate(bytes: &[u8]) -> Vec<u8> {
    deflate_with(bytes, Strategy::Default)
}

fn deflate_with(bytes: &[u8], strategy: Strategy) -> Vec<u8> {
    let mut room = vec![0; compress_bound(bytes.len())];
    let (packed, code) = compress_slice(&mut room, bytes, DeflateConfig { strategy, ..Default::default() });
    assert_eq!(code, ReturnCode::Ok, "there is room for the worst case");
    packed.to_vec()
}
