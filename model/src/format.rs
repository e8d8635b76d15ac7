//! The constants of the hprof format. `docs/format.md` describes the records.

/// Both formats start with this, then a version. A NUL follows in binary, a comma in text.
pub const MAGIC: &str = "JAVA PROFILE ";

/// A file with such a name is being written, and will replace a profile once it is whole.
pub const SCRATCH_PREFIX: &str = ".hprofrs-";

/// Notes are UTF8 records whose 8-byte ids have these upper 32 bits. No address looks like that.
pub const NOTE_ID_PREFIX: u32 = u32::from_be_bytes(*b"hpRN");

pub const fn is_note_id(id: u64) -> bool {
    (id >> 32) as u32 == NOTE_ID_PREFIX
}

/// Tags of top-level records.
pub mod tag {
    pub const UTF8: u8 = 0x01;
    pub const LOAD_CLASS: u8 = 0x02;
    pub const UNLOAD_CLASS: u8 = 0x03;
    pub const FRAME: u8 = 0x04;
    pub const TRACE: u8 = 0x05;
    pub const ALLOC_SITES: u8 = 0x06;
    pub const HEAP_SUMMARY: u8 = 0x07;
    pub const START_THREAD: u8 = 0x0A;
    pub const END_THREAD: u8 = 0x0B;
    pub const HEAP_DUMP: u8 = 0x0C;
    pub const CPU_SAMPLES: u8 = 0x0D;
    pub const CONTROL_SETTINGS: u8 = 0x0E;
    pub const HEAP_DUMP_SEGMENT: u8 = 0x1C;
    pub const HEAP_DUMP_END: u8 = 0x2C;
}

/// Tags of the sub-records in a heap dump.
pub mod heap_tag {
    pub const ROOT_JNI_GLOBAL: u8 = 0x01;
    pub const ROOT_JNI_LOCAL: u8 = 0x02;
    pub const ROOT_JAVA_FRAME: u8 = 0x03;
    pub const ROOT_NATIVE_STACK: u8 = 0x04;
    pub const ROOT_SYSTEM_CLASS: u8 = 0x05;
    pub const ROOT_THREAD_BLOCK: u8 = 0x06;
    pub const ROOT_MONITOR: u8 = 0x07;
    pub const ROOT_THREAD: u8 = 0x08;
    pub const CLASS: u8 = 0x20;
    pub const INSTANCE: u8 = 0x21;
    pub const OBJECT_ARRAY: u8 = 0x22;
    pub const PRIMITIVE_ARRAY: u8 = 0x23;
    pub const ROOT_UNKNOWN: u8 = 0xFF;
}

/// An ALLOC_SITES record with this flag changes only its own rows.
pub const SITES_INCREMENTAL: u16 = 0x1;
/// CONTROL_SETTINGS: a heap mode is on.
pub const CONTROL_HEAP: u32 = 0x1;
/// CONTROL_SETTINGS: CPU sampling is on.
pub const CONTROL_SAMPLING: u32 = 0x2;
/// The line of a FRAME record that has none.
pub const LINE_UNKNOWN: i32 = -1;
/// The line of a FRAME record of a native method.
pub const LINE_NATIVE: i32 = -3;

/// The type of a field or an array element. The discriminant is its code in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum BasicType {
    Object = 2,
    Boolean = 4,
    Char = 5,
    Float = 6,
    Double = 7,
    Byte = 8,
    Short = 9,
    Int = 10,
    Long = 11,
}

impl BasicType {
    pub const PRIMITIVES: [Self; 8] = [
        Self::Boolean,
        Self::Char,
        Self::Float,
        Self::Double,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
    ];

    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        match code {
            2 => Some(Self::Object),
            4..=11 => Some(Self::PRIMITIVES[usize::from(code) - 4]),
            _ => None,
        }
    }

    /// From the first letter of a JVM type descriptor.
    #[inline]
    pub fn from_descriptor(letter: u8) -> Option<Self> {
        match letter {
            b'L' | b'[' => Some(Self::Object),
            _ => b"ZCFDBSIJ".iter().position(|&known| known == letter).map(|at| Self::PRIMITIVES[at]),
        }
    }

    /// The element type of a class named in Java syntax, if it is an array.
    pub fn of_elements(class: &str) -> Option<Self> {
        let element = class.strip_suffix("[]")?;
        Some(Self::PRIMITIVES.into_iter().find(|kind| kind.java_name() == element).unwrap_or(Self::Object))
    }

    /// Bytes of one value in a file whose ids take `id_size`.
    #[inline]
    pub fn size(self, id_size: usize) -> usize {
        match self {
            Self::Object => id_size,
            Self::Boolean | Self::Byte => 1,
            Self::Char | Self::Short => 2,
            Self::Float | Self::Int => 4,
            Self::Double | Self::Long => 8,
        }
    }

    pub fn java_name(self) -> &'static str {
        match self {
            Self::Object => "java.lang.Object",
            Self::Boolean => "boolean",
            Self::Char => "char",
            Self::Float => "float",
            Self::Double => "double",
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Int => "int",
            Self::Long => "long",
        }
    }
}
