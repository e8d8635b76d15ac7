//! The numbers and strings of a recording. `None` stands for bytes that end early or make no sense.

use std::borrow::Cow;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

pub enum Text<'a> {
    Null,
    /// A key in the pool of strings.
    Pooled(u64),
    Inline(Cow<'a, str>),
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    #[inline(always)]
    fn word(&self) -> Option<u64> {
        self.bytes.get(self.at..)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..length.try_into().ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    /// Seven bits a byte, lowest first, except that a ninth byte has all eight.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let Some(word) = self.word().filter(|word| !word & HIGH_BITS != 0) else {
            let (number, at) = self.number_by_bytes()?;
            self.at = at;
            return Some(number);
        };
        if word & 0x80 == 0 {
            self.at += 1;
            return Some(word & 0x7f);
        }
        // Lengths vary at random, so the bits are gathered without a branch.
        let ends = !word & HIGH_BITS;
        self.at += ends.trailing_zeros() as usize / 8 + 1;
        let bits = word & (ends ^ (ends - 1));
        let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
        let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
        Some((bits & 0x0fff_ffff) | (bits & 0x0fff_ffff_0000_0000) >> 4)
    }

    #[inline(never)]
    fn number_by_bytes(mut self) -> Option<(u64, usize)> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((number, self.at));
            }
        }
        Some((number | u64::from(self.byte()?) << 56, self.at))
    }

    /// Most of a JDK's recording is stacks, which are nothing but numbers.
    pub fn skip_numbers(&mut self, mut count: u64) -> Option<()> {
        while count >= 8 {
            let Some(block) = self.bytes.get(self.at..)?.first_chunk() else { break };
            let mut ends = ends_in(block);
            if ends == 0 {
                count -= self.number().map(|_| 1)?;
            } else if u64::from(ends.count_ones()) < count {
                count -= u64::from(ends.count_ones());
                self.at += ends.ilog2() as usize + 1;
            } else {
                (1..count).for_each(|_| ends &= ends - 1);
                self.at += ends.trailing_zeros() as usize + 1;
                return Some(());
            }
        }
        (0..count).try_for_each(|_| self.number().map(drop))
    }

    pub fn skip_text(&mut self) -> Option<()> {
        match self.byte()? {
            0 | 1 => Some(()),
            2 => self.number().map(drop),
            3 | 5 => self.number().and_then(|length| self.take(length)).map(drop),
            4 => self.number().and_then(|length| self.skip_numbers(length)),
            _ => None,
        }
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(Text::Inline(match self.byte()? {
            0 => return Some(Text::Null),
            1 => "".into(),
            2 => return self.number().map(Text::Pooled),
            // HotSpot writes its symbols as it holds them, in the JVM's variant of UTF-8.
            3 => {
                let bytes = self.number().and_then(|length| self.take(length))?;
                str::from_utf8(bytes).map_or_else(|_| simd_cesu8::mutf8::decode_lossy(bytes), Cow::Borrowed)
            }
            4 => {
                let units = (0..self.number()?).map(|_| self.number().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
            }
            5 => {
                self.number().and_then(|length| self.take(length))?.iter().map(|&it| char::from(it)).collect()
            }
            _ => return None,
        }))
    }
}

/// A bit for each byte that ends a number, up to the first number of nine bytes, whose last has no such mark.
#[inline(always)]
fn ends_in(block: &[u8; 64]) -> u64 {
    let gather =
        |word: &[u8; 8]| (u64::from_le_bytes(*word) & HIGH_BITS).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    let high = block.as_chunks().0.iter().rfold(0, |bits, word| bits << 8 | gather(word));
    let eights = [1, 2, 4].into_iter().fold(high, |runs, length| runs & runs >> length);
    !high & !eights & eights.wrapping_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jfr::encoding::Bytes;

    #[test]
    fn numbers_of_every_length_are_read_and_skipped_alike() {
        let mut numbers = Vec::from_iter((0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits, 0]));
        // The longest begins at every place in a block.
        numbers.extend((0..70).flat_map(|gap| (0..gap).chain([u64::MAX])));
        let bytes = &Bytes::default().numbers(&numbers).0.clone();
        let mut cursor = Cursor::new(bytes, 0);
        for (count, &number) in (1..).zip(&numbers) {
            assert_eq!(cursor.number(), Some(number));
            let mut skipping = Cursor::new(bytes, 0);
            assert_eq!((skipping.skip_numbers(count), skipping.at), (Some(()), cursor.at));
        }
        assert_eq!(cursor.number(), None);
    }
}
