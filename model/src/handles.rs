//! The handles of what is interned. They are dense and count up from zero.

use std::num::NonZeroU32;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU32);

        impl $name {
            #[inline]
            pub const fn from_index(index: usize) -> Self {
                // Zero is left for `None`, so that an optional handle is no larger.
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

handles! {
    /// An interned string.
    NameId,
    MethodId,
    FrameId,
    /// A list of frames, innermost first.
    StackId,
    TraceId,
    ThreadId,
    /// A set of keys, each with its value.
    LabelsId,
}

impl FrameId {
    /// Never 0.
    #[inline]
    pub(crate) const fn bits(self) -> u32 {
        self.0.get()
    }
}
