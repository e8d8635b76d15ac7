//! An index's copy of a compressed dump, which has the program's values.
//!
//! The index may outlast the dump. So the copy is encrypted, with a key that is kept nowhere, and follows from the
//! bytes of the dump's own file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use hprofrs_reader::PlainFile;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use sha2::{Digest, Sha256};

use super::window::Source;

/// One that is all zeros is left as a hole, as in the spool.
const PAGE: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(super) struct Key([u8; 32]);

impl Key {
    /// The random name of the index sets it apart from that of any other copy.
    pub fn of(dump: &Path, index: &Path) -> io::Result<Self> {
        const PIECES: u64 = 64;
        let (mut file, mut secret) = (File::open(dump)?, Vec::new());
        let length = file.metadata()?.len();
        for piece in 0..PIECES {
            file.seek(SeekFrom::Start(length / PIECES * piece))?;
            (&file).take(PAGE as u64).read_to_end(&mut secret)?;
        }
        secret.extend(index.file_name().unwrap_or_default().as_encoded_bytes());
        Ok(Self(Sha256::digest(secret).into()))
    }

    /// Encrypts or decrypts the pages from an offset on. The last, if it is short, could become zeros by chance.
    fn apply(self, offset: u64, pages: &mut [u8]) {
        let (mut stream, mut mask) = (ChaCha20Rng::from_seed(self.0), [0; PAGE]);
        for (start, page) in (offset..).step_by(PAGE).zip(pages.chunks_mut(PAGE)) {
            if page.len() < PAGE || page != [0; PAGE] {
                stream.set_word_pos((start / 4).into());
                stream.fill_bytes(&mut mask);
                page.iter_mut().zip(&mask).for_each(|(byte, mask)| *byte ^= mask);
            }
        }
    }

    pub fn seal(self, from: &PlainFile, mut to: File) -> io::Result<()> {
        const BLOCK: usize = 16 * PAGE;
        for offset in (0..from.length).step_by(BLOCK) {
            let mut block = read(from, offset, BLOCK)?;
            self.apply(offset, &mut block);
            if block.iter().all(|&byte| byte == 0) {
                to.seek_relative(block.len() as i64)?;
            } else {
                to.write_all(&block)?;
            }
        }
        to.set_len(from.length)
    }
}

/// So many bytes, or all that are left.
fn read(mut file: &PlainFile, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut filled) = (vec![0; length], 0);
    while let read @ 1.. = file.read_from(offset + filled as u64, &mut bytes[filled..])? {
        filled += read;
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// A dump's file, or a sealed copy with its key.
pub(super) struct Unsealed<'a>(pub &'a PlainFile, pub Option<Key>);

impl Source for Unsealed<'_> {
    fn read_from(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(key) = self.1 else { return self.0.read_from(offset, buffer) };
        let before = (offset % PAGE as u64) as usize;
        let start = offset - before as u64;
        let mut pages = read(self.0, start, (before + buffer.len()).next_multiple_of(PAGE))?;
        key.apply(start, &mut pages);
        pages.get(before..).unwrap_or_default().read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_a_sealed_copy_reads_as_the_original() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = Vec::from_iter((0..50 * PAGE + 3).map(|_| random.u8(..)));
        bytes[PAGE + 9..40 * PAGE].fill(0);
        let [mut original, copy] = [(); 2].map(|()| PlainFile {
            file: tempfile::tempfile().unwrap(),
            offset: 0,
            length: bytes.len() as u64,
        });
        original.file.write_all(&bytes).unwrap();
        let key = Key([7; 32]);
        key.seal(&original, copy.file.try_clone().unwrap()).unwrap();
        assert_ne!(read(&copy, 0, 16).unwrap(), bytes[..16]);
        let starts = Vec::from_iter((0..50).map(|_| random.usize(..bytes.len())));
        for start in starts.into_iter().chain([0, bytes.len() - 1, bytes.len()]) {
            let mut buffer = vec![0; random.usize(1..3 * PAGE)];
            let length = Unsealed(&copy, Some(key)).read_from(start as u64, &mut buffer).unwrap();
            assert_eq!(buffer[..length], bytes[start..bytes.len().min(start + buffer.len())]);
        }
    }
}
