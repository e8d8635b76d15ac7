//! A stack frame as it is captured: one word, with no names yet.

use hprofrs_model::names::{
    HELD_METHOD, JVM_CLASS, LOCK_CLASS, LOST_CLASS, NATIVE_CLASS, TRUNCATED_CLASS, TRUNCATED_METHOD,
    WAITING_CLASS,
};

use crate::jvmti::MethodId;

macro_rules! markers {
    ($($(#[$doc:meta])* $variant:ident = $class:ident . $method:expr,)*) => {
        /// A frame of a made-up class.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Marker {
            $($(#[$doc])* $variant,)*
        }

        impl Marker {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn class_and_method(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$variant => ($class, $method),)*
                }
            }
        }
    };
}

markers! {
    /// A frame whose method has no id, or whose class was unloaded before it could be named.
    UnknownMethod = LOST_CLASS."unknown_method",
    Truncated = TRUNCATED_CLASS.TRUNCATED_METHOD,
    Gc = JVM_CLASS."GC",
    Jit = JVM_CLASS."JIT",
    Vm = JVM_CLASS."VM",
    /// The thread ended before a sample that was due could be taken.
    ShortThread = LOST_CLASS."short_thread",
    /// Profiling ended before a sample that was due could be taken, or no signal came for it.
    Unsampled = LOST_CLASS."unsampled",
    QueueFull = LOST_CLASS."queue_full",
    /// A thread that native code started, and that is not the JVM's.
    NativeThread = LOST_CLASS."native_thread",
    DuringGc = LOST_CLASS."during_gc",
    Deoptimizing = LOST_CLASS."deoptimizing",
    AtSafepoint = LOST_CLASS."safepoint",
    /// The walk failed in generated code, as in a stub or a half-built frame.
    InJava = LOST_CLASS."in_java",
    /// The walk failed in the JVM's own code or in native code.
    OutsideJava = LOST_CLASS."outside_java",
    /// At the root of a stack whose outer frames could not be found.
    Callers = LOST_CLASS."callers",
    /// A method that was first seen after `maxmemory=` was used up.
    OverMemoryCap = LOST_CLASS."over_memory_cap",
    /// Under C functions whose callers could not be found.
    NativeCallers = LOST_CLASS."native_callers",
    /// Code that belongs to no library.
    UnknownCode = NATIVE_CLASS."unknown",
    /// These are the leaves of the wall stacks of waiting threads.
    Sleeping = WAITING_CLASS."sleep",
    InObjectWait = WAITING_CLASS."wait",
    Parked = WAITING_CLASS."park",
    EnteringMonitor = WAITING_CLASS."monitor",
    BlockedInNative = WAITING_CLASS."native",
    /// A virtual thread that could run.
    AwaitingCarrier = WAITING_CLASS."carrier",
    /// In a holder's stack, between the method that has the lock and what that calls.
    Held = LOCK_CLASS.HELD_METHOD,
    /// The lock had been released, and no waiter had got to run and take it.
    Free = LOCK_CLASS."free",
    /// Readers had it, or it is a semaphore.
    Shared = LOCK_CLASS."shared",
    /// The holder let go before its stack could be taken.
    ShortHold = LOST_CLASS."short_hold",
    UnknownHolder = LOST_CLASS."unknown_holder",
    /// How a [label](RawFrame::label) looks to code that does not know them. The resolver takes it off the stack.
    Label = LOST_CLASS."label",
}

/// A C or C++ function.
pub struct NativeFunction {
    /// No other function ever has the same.
    pub key: u64,
    /// Its own name and that of its library's file, if they were wanted.
    pub names: Option<(String, String)>,
}

/// Where in its method a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Bytecode(u16),
    /// From the version of the method that was running, or 0 if that has no lines.
    Line(u16),
    Native,
    Unknown,
}

/// A method id in the upper 48 bits, which hold any address, and a position below. A marker has no method,
/// and a C function has its address in that place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RawFrame(u64);

pub enum FrameKind {
    Java(MethodId, Position),
    Marker(Marker),
    /// An address in a C or C++ function.
    Native(usize),
}

// No method has more than 65,535 bytes of code, and no real one has a call or a loop in the last of them.
const NATIVE: u16 = u16::MAX - 1;
const UNKNOWN: u16 = u16::MAX;

// An id that is an address leaves its two lowest bits for these flags. One that is a serial number, as in
// HotSpot 26, is shifted to make room.
const FLAG_BITS: u32 = 2;
const FLAGS: u64 = (1 << FLAG_BITS) - 1;
const HAS_LINE: u64 = 1;
const IS_SHIFTED: u64 = 2;
/// No serial number is so large that it would reach the top bit.
const IS_NATIVE: u64 = 1 << 63 | IS_SHIFTED << 16;
/// No address is so large that it would reach the bit below that.
const IS_LABEL: u64 = IS_NATIVE | 1 << 62;
const LABEL_SHIFT: u32 = 16 + FLAG_BITS;

impl RawFrame {
    pub fn java(method: MethodId, position: Position) -> Self {
        let id = method.0 as u64;
        let stored = if id & FLAGS == 0 { id } else { id << FLAG_BITS | IS_SHIFTED };
        if id == 0 || (id | stored) >> 48 != 0 || (stored << 16) & IS_NATIVE == IS_NATIVE {
            return Marker::UnknownMethod.into();
        }
        let (flag, position) = match position {
            Position::Bytecode(index) => (0, index),
            Position::Line(line) => (HAS_LINE, line),
            Position::Native => (0, NATIVE),
            Position::Unknown => (0, UNKNOWN),
        };
        Self((stored | flag) << 16 | u64::from(position))
    }

    /// From what `GetStackTrace` gives.
    pub fn at_location(method: MethodId, location: i64) -> Self {
        Self::java(method, u16::try_from(location).map_or(Position::Native, Position::Bytecode))
    }

    pub fn native(address: usize) -> Self {
        match address as u64 {
            address @ ..0x1_0000_0000_0000 => {
                Self(IS_NATIVE | address >> 16 << (16 + FLAG_BITS) | address & 0xFFFF)
            }
            _ => Marker::UnknownCode.into(),
        }
    }

    /// One of a thread's labels. They follow the outermost frame of its stack.
    pub fn label(id: u32) -> Self {
        Self(IS_LABEL | u64::from(id) << LABEL_SHIFT)
    }

    pub fn as_label(self) -> Option<u32> {
        (self.0 & IS_LABEL == IS_LABEL).then_some((self.0 >> LABEL_SHIFT) as u32)
    }

    /// The frames proper, and the labels.
    pub fn split_labels(stack: &[Self]) -> (&[Self], &[Self]) {
        stack.split_at(stack.iter().rposition(|frame| frame.as_label().is_none()).map_or(0, |last| last + 1))
    }

    pub fn kind(self) -> FrameKind {
        let (stored, low) = (self.0 >> 16, self.0 as u16);
        if self.as_label().is_some() {
            return FrameKind::Marker(Marker::Label);
        }
        if self.0 & IS_NATIVE == IS_NATIVE {
            return FrameKind::Native(
                ((self.0 & !IS_NATIVE) >> (16 + FLAG_BITS) << 16) as usize | usize::from(low),
            );
        }
        if stored == 0 {
            return FrameKind::Marker(
                Marker::ALL.get(usize::from(low)).copied().unwrap_or(Marker::UnknownMethod),
            );
        }
        let id = if stored & IS_SHIFTED == 0 { stored & !FLAGS } else { stored >> FLAG_BITS };
        let method = MethodId(id as usize);
        FrameKind::Java(
            method,
            match low {
                line if stored & HAS_LINE != 0 => Position::Line(line),
                NATIVE => Position::Native,
                UNKNOWN => Position::Unknown,
                index => Position::Bytecode(index),
            },
        )
    }

    pub fn to_word(self) -> u64 {
        self.0
    }

    pub fn from_word(word: u64) -> Self {
        Self(word)
    }
}

impl From<Marker> for RawFrame {
    fn from(marker: Marker) -> Self {
        Self(marker as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_native_frame_keeps_its_address() {
        for address in [0, 1, 0x40_1234, 0x7f12_3456_789b, 0xffff_ffff_ffff] {
            assert!(matches!(RawFrame::native(address).kind(), FrameKind::Native(kept) if kept == address));
        }
        assert_eq!(RawFrame::native(usize::MAX), Marker::UnknownCode.into());
    }

    #[test]
    fn a_frame_keeps_its_method_and_position() {
        use Position::*;
        for id in [1, 2, 3, 4, 1_000_001, 0x7f12_3456_7890, 0xffff_ffff_fff8] {
            for position in [Bytecode(0), Bytecode(65_000), Line(0), Line(u16::MAX), Native, Unknown] {
                let method = MethodId(id);
                let kept = RawFrame::java(method, position).kind();
                assert!(
                    matches!(kept, FrameKind::Java(m, p) if (m, p) == (method, position)),
                    "{id} {position:?}"
                );
            }
        }
    }
}
