//! A sampled allocation, and its form in a ring.

use hprofrs_model::NativeKind;

use super::gaps;
use super::mappings::Change;
use super::table::Entry;
use super::thinning::Fingerprint;
use crate::frame::RawFrame;
use crate::native;
use crate::os::Memory;
use crate::threads::ThreadIndex;

/// So much of a stack is copied where it leads into a library that has no unwind table yet.
pub const MOST_COPIED_WORDS: usize = 512;

pub const CHANGE_WORDS: usize = 7;
pub const HEAD_WORDS: usize = CHANGE_WORDS + 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Java(ThreadIndex),
    /// With its name.
    Other([u8; 16]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub kind: NativeKind,
    pub bytes: u64,
    pub interval: u32,
    pub halvings: u32,
    pub fingerprint: Fingerprint,
    /// `None` for a mapping, and for a block that found no room.
    pub block: Option<Entry>,
    /// Empty for a block.
    pub change: Change,
}

impl Allocation {
    /// How many it stands for.
    pub fn weight(&self) -> f64 {
        gaps::weight(self.bytes, self.interval) * f64::from(self.halvings).exp2()
    }
}

/// In a ring it is followed by the C frames, the copied words, the outer frames and the labels.
pub struct Head {
    pub allocation: Allocation,
    pub origin: Origin,
    /// By which its thread waits for the inspector.
    pub ticket: u64,
    pub inner_frames: usize,
    /// Where the C frames go on, in the copy.
    pub resume_at: native::Frame,
    pub copied_words: usize,
}

pub fn encode_change(change: &Change) -> [u64; CHANGE_WORDS] {
    let Change { unmapped, unmapped_at, mapped, mapped_at, is_move } = change;
    let [a, b, c, d] = [unmapped.start, unmapped.end, mapped.start, mapped.end].map(|address| address as u64);
    [a, b, c, d, *unmapped_at, *mapped_at, (*is_move).into()]
}

pub fn decode_change(&[a, b, c, d, unmapped_at, mapped_at, is_move]: &[u64; CHANGE_WORDS]) -> Change {
    let (unmapped, mapped) = (a as usize..b as usize, c as usize..d as usize);
    Change { unmapped, unmapped_at, mapped, mapped_at, is_move: is_move != 0 }
}

impl Head {
    pub fn encode(&self) -> [u64; HEAD_WORDS] {
        let Allocation { kind, bytes, interval, halvings, fingerprint, block, ref change } = self.allocation;
        let (block, at) = (block.unwrap_or(Entry { place: 0, word: 0 }), self.resume_at);
        let (index, name) = match self.origin {
            Origin::Java(index) => (index.0.into(), 0),
            Origin::Other(name) => (u64::MAX, u128::from_ne_bytes(name)),
        };
        let parts: [&[u64]; 5] = [
            &encode_change(change),
            &[
                kind as u64,
                bytes,
                interval.into(),
                halvings.into(),
                fingerprint.0,
                block.place as u64,
                block.word,
            ],
            &[index, name as u64, (name >> 64) as u64, self.ticket],
            &[at.pc as u64, at.sp as u64, at.fp as u64],
            &[self.inner_frames as u64, self.copied_words as u64],
        ];
        let mut words = [0; _];
        words.iter_mut().zip(parts.into_iter().flatten()).for_each(|(word, &value)| *word = value);
        words
    }

    fn decode(words: &[u64]) -> Option<Self> {
        let (change, words) = words.split_first_chunk()?;
        let (&[kind, bytes, interval, halvings, fingerprint, place, word], words) =
            words.split_first_chunk()?;
        let (&[index, low, high, ticket], words) = words.split_first_chunk()?;
        let [pc, sp, fp, inner_frames, copied_words] = words.first_chunk()?.map(|word| word as usize);
        let name = (u128::from(high) << 64 | u128::from(low)).to_ne_bytes();
        Some(Self {
            allocation: Allocation {
                kind: *NativeKind::ALL.get(kind as usize)?,
                bytes,
                interval: interval as u32,
                halvings: halvings as u32,
                fingerprint: Fingerprint(fingerprint),
                block: (word != 0).then_some(Entry { place: place as usize, word }),
                change: decode_change(change),
            },
            origin: index.try_into().map_or(Origin::Other(name), |index| Origin::Java(ThreadIndex(index))),
            ticket,
            inner_frames,
            resume_at: native::Frame::calling(pc, sp, fp),
            copied_words,
        })
    }
}

pub struct Sample {
    pub head: Head,
    /// The C frames from the allocator's caller on.
    pub inner: Vec<RawFrame>,
    pub copy: StackCopy,
    /// From the innermost Java frame on.
    pub outer: Vec<RawFrame>,
    pub labels: Vec<RawFrame>,
}

impl Sample {
    pub fn decode(record: &[u64]) -> Option<Self> {
        let head = Head::decode(record)?;
        let (inner, rest) = record.get(HEAD_WORDS..)?.split_at_checked(head.inner_frames)?;
        let (copied, outer) = rest.split_at_checked(head.copied_words)?;
        let [inner, mut outer] =
            [inner, outer].map(|words| Vec::from_iter(words.iter().copied().map(RawFrame::from_word)));
        let labels = outer.split_off(RawFrame::split_labels(&outer).0.len());
        let copy = StackCopy { start: head.resume_at.sp, words: copied.to_vec() };
        Some(Self { head, inner, copy, outer, labels })
    }
}

pub struct StackCopy {
    start: usize,
    words: Vec<u64>,
}

impl Memory for StackCopy {
    fn word(&self, address: usize) -> Option<usize> {
        self.words.get(address.checked_sub(self.start)? / size_of::<usize>()).map(|&word| word as usize)
    }
}
