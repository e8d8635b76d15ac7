//! The probes of `heap=sites`, for JDK 8, which cannot sample allocations, and OpenJ9, which does so wrongly.
//!
//! Instances are seen in the constructor of `Object`, however they were made. Arrays and clones are seen where
//! they are allocated. The helper counts their bytes down in Java, and calls native code only for a sample.

mod concatenation;
mod members;

use super::loaders;
use super::site::{HelperCalls, MethodName, OBJECT};
use crate::assembler::{ClassBuilder, FINAL, PRIVATE, PUBLIC, Signature, THREAD};
use crate::code::{Code, Edits, Instruction};
use crate::error::{Error, Result};
use crate::helpers::Helper;
use crate::opcodes::*;
pub use concatenation::{NATIVE_BUILT, NATIVE_IF_FUSED};
pub use members::NATIVE_ARRAY;
use members::{STRING_VALUE_OFFSET, TAKES_OBJECT, Unsafe};

const INSTANCE: Signature<'_> = ("instance", TAKES_OBJECT);
const ANY: Signature<'_> = ("any", TAKES_OBJECT);
const NESTED: Signature<'_> = ("nested", TAKES_OBJECT);
const CLONED: Signature<'_> = ("cloned", TAKES_OBJECT);
const SUPER_CLONED: Signature<'_> = ("superCloned", TAKES_OBJECT);
const COUNT: Signature<'_> = ("count", "(Ljava/lang/Object;IJ)V");
const STRIPE: Signature<'_> = ("stripe", "()I");
const THREAD_ID_OFFSET: Signature<'_> = ("THREAD_ID_OFFSET", "J");
const COUNTDOWNS: Signature<'_> = ("COUNTDOWNS", "[I");

/// Takes the object, its [`Origin`], the bytes that it was counted as, and the thread's stripe. Gives the bytes
/// that are to pass before the stripe's next sample.
pub const NATIVE_SAMPLE: Signature<'_> = ("sample0", "(Ljava/lang/Object;IJI)I");
/// The probe for instances that skips the countdown.
pub const NATIVE_INSTANCE: Signature<'_> = ("instance0", TAKES_OBJECT);
/// Takes any number, and allocates an array with its probe.
pub const REHEARSE: Signature<'_> = ("rehearse", "(I)V");
/// Takes any number, and sets every countdown to 0.
pub const RESET: Signature<'_> = ("reset", "(I)V");
/// Threads share this many countdowns, by their ids.
pub const STRIPES: usize = 512;
/// Each countdown has a cache line to itself.
const STRIPE_SHIFT: u8 = 4;
/// What any instance is counted as. A sample is weighed by this too, so the true size does not matter.
const INSTANCE_BYTES: u8 = 32;
const ARRAY_HEADER_BYTES: u8 = 16;
/// In bytes of code. OpenJ9 inlines any smaller method even at its level "cold", where the slot that then holds the
/// new object keeps it alive until the caller returns.
const SMALLEST_PROBE: usize = 26;

/// Each kind of array with the logarithm of its element's size. The primitives are in `newarray`'s order.
const ARRAYS: [(&str, u8); 9] = [
    ("[Z", 0),
    ("[C", 1),
    ("[F", 2),
    ("[D", 3),
    ("[B", 0),
    ("[S", 1),
    ("[I", 2),
    ("[J", 3),
    (OBJECT_ARRAY, 2),
];
const OBJECT_ARRAY: &str = "[Ljava/lang/Object;";
const FIRST_ARRAY_CODE: u8 = 4;
const INT_ARRAY_CODE: u8 = 10;

/// How a probe came by its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Array,
    /// The stack starts with its constructors.
    Constructor,
    /// It is new only if `clone()` in its class is that of `Object`. An override has probes of its own.
    Clone,
    /// The same for `clone()` in the superclass of the calling class.
    SuperClone,
}

impl Origin {
    pub fn from_code(code: i32) -> Option<Self> {
        [Self::Array, Self::Constructor, Self::Clone, Self::SuperClone]
            .into_iter()
            .find(|&each| each as i32 == code)
    }
}

/// The probe for the result of a method that allocates natively, or that the JIT replaces by code of its own,
/// probes and all. Such methods get none inside.
fn probe_for_result(class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Signature<'static>> {
    match (class, name) {
        (b"java/lang/reflect/Array", b"newInstance") => Some(NESTED),
        (b"java/util/Arrays", b"copyOf" | b"copyOfRange") => {
            descriptor.ends_with(b"Ljava/lang/Class;)[Ljava/lang/Object;").then_some(ANY)
        }
        _ => None,
    }
}

fn array_descriptor(array: &str) -> String {
    format!("({array})V")
}

pub(super) fn insert(
    method: MethodName<'_>,
    code: &Code<'_>,
    records_all: bool,
    helper: &mut HelperCalls<'_, '_>,
    edits: &mut Edits,
) -> Result<()> {
    if (method.class, method.name) == (OBJECT, b"<init>") {
        edits.prologue = helper.call(&[ALOAD_0], if records_all { NATIVE_INSTANCE } else { INSTANCE })?;
    }
    concatenation::insert(method, code, records_all, helper, edits)?;
    if probe_for_result(method.class, method.name, method.descriptor).is_some() {
        return Ok(());
    }
    for (index, instruction) in code.instructions.iter().enumerate() {
        let array = match (instruction.opcode, instruction.operands) {
            (NEWARRAY, &[code]) => {
                ARRAYS.get(usize::from(code.wrapping_sub(FIRST_ARRAY_CODE))).ok_or(Error::Malformed)?.0
            }
            (ANEWARRAY, _) => OBJECT_ARRAY,
            (MULTIANEWARRAY, _) => {
                edits.after.push((index, helper.call(&[DUP], NESTED)?));
                continue;
            }
            (INVOKEVIRTUAL..=INVOKEINTERFACE, _) => {
                insert_at_call(index, instruction, helper, edits)?;
                continue;
            }
            _ => continue,
        };
        let counted = ("array", &*array_descriptor(array));
        edits.after.push((index, helper.call(&[DUP], if records_all { NATIVE_ARRAY } else { counted })?));
    }
    Ok(())
}

fn insert_at_call(
    index: usize,
    call: &Instruction<'_>,
    helper: &mut HelperCalls<'_, '_>,
    edits: &mut Edits,
) -> Result<()> {
    let callee = helper.pool.member(call.constant()?)?;
    let probe = match (callee.class, callee.name, callee.descriptor) {
        ([b'[', ..], b"clone", b"()Ljava/lang/Object;") => Some(ANY),
        (_, b"clone", b"()Ljava/lang/Object;") => match call.opcode {
            INVOKESPECIAL => Some(SUPER_CLONED),
            INVOKEVIRTUAL => Some(CLONED),
            _ => None,
        },
        (class, name, descriptor) => probe_for_result(class, name, descriptor),
    };
    if let Some(probe) = probe {
        edits.after.push((index, helper.call(&[DUP], probe)?));
    }
    Ok(())
}

/// The class that the probes call. It must be defined by the boot loader.
pub fn helper_class(number: u32, release: u32) -> Result<Vec<u8>> {
    let mut class = loaders::findable_class(Helper::Allocations, number);
    add_countdown(&mut class, Unsafe::of(release));
    class.native_with_access(PUBLIC, NATIVE_INSTANCE);
    class.native_with_access(PUBLIC, NATIVE_ARRAY);
    for (probe, origin) in
        [(INSTANCE, Origin::Constructor), (CLONED, Origin::Clone), (SUPER_CLONED, Origin::SuperClone)]
    {
        // An inlined constructor has such a slot anyway.
        let length = if origin == Origin::Constructor { 1 } else { SMALLEST_PROBE };
        class.method(PUBLIC, probe, [4, 1], |code| {
            code.ops(&[ALOAD_0, BIPUSH, origin as u8, BIPUSH, INSTANCE_BYTES, I2L])
                .call(COUNT)
                .return_padded(length);
        });
    }
    for (array, shift) in ARRAYS {
        class.method(PUBLIC, ("array", &array_descriptor(array)), [6, 1], |code| {
            code.ops(&[ALOAD_0, BIPUSH, Origin::Array as u8, ALOAD_0, ARRAYLENGTH, I2L, BIPUSH, shift, LSHL]);
            code.ops(&[BIPUSH, ARRAY_HEADER_BYTES, I2L, LADD]).call(COUNT).return_padded(SMALLEST_PROBE);
        });
    }
    class.method(PUBLIC, ANY, [1, 1], |code| {
        for (array, _) in ARRAYS.into_iter().rev() {
            code.ops(&[ALOAD_0]).class(INSTANCEOF, array).jump(IFEQ, array);
            code.ops(&[ALOAD_0]).class(CHECKCAST, array).call(("array", &array_descriptor(array)));
            code.ops(&[RETURN]).label(array);
        }
        code.ops(&[RETURN]);
    });
    // All that a new array holds is new too.
    class.method(PUBLIC, NESTED, [2, 3], |code| {
        code.ops(&[ALOAD_0]).call(ANY).ops(&[ALOAD_0]).class(INSTANCEOF, OBJECT_ARRAY).jump(IFEQ, "end");
        code.ops(&[ALOAD_0]).class(CHECKCAST, OBJECT_ARRAY).ops(&[ASTORE_1, ICONST_0, ISTORE_2]);
        code.label("next").ops(&[ILOAD_2, ALOAD_1, ARRAYLENGTH]).jump(IF_ICMPGE, "end");
        code.ops(&[ALOAD_1, ILOAD_2, AALOAD, ASTORE_0, ALOAD_0]).jump(IFNULL, "end");
        code.ops(&[ALOAD_0]).call(NESTED).ops(&[IINC, 2, 1]).jump(GOTO, "next").label("end").ops(&[RETURN]);
    });
    class.method(PRIVATE, REHEARSE, [1, 1], |code| {
        code.ops(&[ICONST_0, NEWARRAY, INT_ARRAY_CODE]).call(NESTED).ops(&[RETURN]);
    });
    concatenation::add_methods(&mut class, Unsafe::of(release));
    class.finish()
}

/// ```java
/// int stripe = stripe(), at = stripe << STRIPE_SHIFT;
/// long left = COUNTDOWNS[at] - bytes;
/// COUNTDOWNS[at] = left < 0 ? sample0(object, origin, bytes, stripe) : (int) left;
/// ```
fn add_countdown(class: &mut ClassBuilder, access: Unsafe) {
    let push = |value: usize| [SIPUSH, (value >> 8) as u8, value as u8];
    class.native(NATIVE_SAMPLE);
    [access.field, THREAD_ID_OFFSET, STRING_VALUE_OFFSET, COUNTDOWNS]
        .into_iter()
        .for_each(|field| class.field(PRIVATE | FINAL, field));
    class.method(0, ("<clinit>", "()V"), [3, 0], |code| {
        code.ops(&push(STRIPES << STRIPE_SHIFT)).ops(&[NEWARRAY, INT_ARRAY_CODE]).put(COUNTDOWNS);
        code.member(INVOKESTATIC, access.class, ("getUnsafe", &format!("(){}", access.field.1)))
            .put(access.field);
        let get_field = ("getDeclaredField", "(Ljava/lang/String;)Ljava/lang/reflect/Field;");
        let get_offset = ("objectFieldOffset", "(Ljava/lang/reflect/Field;)J");
        for (class, field, offset) in
            [(THREAD, "tid", THREAD_ID_OFFSET), ("java/lang/String", "value", STRING_VALUE_OFFSET)]
        {
            code.get(access.field).class(LDC_W, class).string(field).member(
                INVOKEVIRTUAL,
                "java/lang/Class",
                get_field,
            );
            code.member(INVOKEVIRTUAL, access.class, get_offset).put(offset);
        }
        code.ops(&[RETURN]);
    });
    class.method(PRIVATE, RESET, [3, 1], |code| {
        code.ops(&push(STRIPES)).ops(&[ISTORE_0]).label("next").ops(&[IINC, 0, -1i8 as u8]);
        code.get(COUNTDOWNS).ops(&[ILOAD_0, BIPUSH, STRIPE_SHIFT, ISHL, ICONST_0, IASTORE]);
        code.ops(&[ILOAD_0]).jump(IFGT, "next").ops(&[RETURN]);
    });
    // `getId()` could be overridden by code that allocates.
    class.method(PRIVATE, STRIPE, [4, 1], |code| {
        code.current_thread();
        code.ops(&[ASTORE_0, ALOAD_0]).jump(IFNONNULL, "known").ops(&[ICONST_0, IRETURN]).label("known");
        code.get(access.field).ops(&[ALOAD_0]).get(THREAD_ID_OFFSET);
        code.member(INVOKEVIRTUAL, access.class, ("getLong", "(Ljava/lang/Object;J)J"));
        code.ops(&[L2I]).ops(&push(STRIPES - 1)).ops(&[IAND, IRETURN]);
    });
    class.method(PRIVATE, COUNT, [8, 5], |code| {
        code.call(STRIPE).ops(&[ISTORE, 4]).get(COUNTDOWNS).ops(&[ILOAD, 4, BIPUSH, STRIPE_SHIFT, ISHL]);
        code.ops(&[DUP2, IALOAD, I2L, LLOAD_2, LSUB, DUP2, LCONST_0, LCMP]).jump(IFLT, "sample");
        code.ops(&[L2I, IASTORE, RETURN]).label("sample");
        code.ops(&[POP2, ALOAD_0, ILOAD_1, LLOAD_2, ILOAD, 4]).call(NATIVE_SAMPLE).ops(&[IASTORE, RETURN]);
    });
}
