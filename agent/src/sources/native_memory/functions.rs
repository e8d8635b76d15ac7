//! The allocator's functions, and what their arguments mean.

use hprofrs_model::NativeKind;

/// The arguments, counted from 0, whose product is the size.
#[derive(Clone, Copy)]
pub enum Size {
    Argument(usize),
    Product(usize, usize),
}

impl Size {
    pub fn of(self, arguments: &[usize; 6]) -> u64 {
        let argument = |number| arguments.get(number).map_or(0, |&value: &usize| value as u64);
        match self {
            Self::Argument(number) => argument(number),
            Self::Product(first, second) => argument(first).saturating_mul(argument(second)),
        }
    }
}

/// A block that is given back is the first argument.
#[derive(Clone, Copy)]
pub enum Effect {
    Allocates(NativeKind, Size),
    /// It stores the block where the first argument points, and gives 0.
    AllocatesInto(Size),
    Resizes(Size),
    Frees,
    Maps,
    Unmaps,
    Remaps,
}

impl Effect {
    pub const fn size(self) -> Option<Size> {
        match self {
            Self::Allocates(_, size) | Self::AllocatesInto(size) | Self::Resizes(size) => Some(size),
            _ => None,
        }
    }
}

pub struct Function {
    pub name: &'static str,
    pub effect: Effect,
    /// It counts only where a preloaded allocator defines it. Anybody else's calls one of the others.
    pub is_extra: bool,
}

const FIRST: Size = Size::Argument(0);
const SECOND: Size = Size::Argument(1);

const fn malloc(size: Size) -> Effect {
    Effect::Allocates(NativeKind::Malloc, size)
}

const NEW: Effect = Effect::Allocates(NativeKind::New, FIRST);

const fn standard(name: &'static str, effect: Effect) -> Function {
    Function { name, effect, is_extra: false }
}

const fn extra(name: &'static str, effect: Effect) -> Function {
    Function { name, effect, is_extra: true }
}

pub const FUNCTIONS: [Function; 42] = [
    standard("malloc", malloc(FIRST)),
    standard("free", Effect::Frees),
    standard("calloc", malloc(Size::Product(0, 1))),
    standard("realloc", Effect::Resizes(SECOND)),
    standard("posix_memalign", Effect::AllocatesInto(Size::Argument(2))),
    standard("aligned_alloc", malloc(SECOND)),
    standard("memalign", malloc(SECOND)),
    standard("valloc", malloc(FIRST)),
    standard("pvalloc", malloc(FIRST)),
    standard("mmap", Effect::Maps),
    standard("mmap64", Effect::Maps),
    standard("munmap", Effect::Unmaps),
    standard("mremap", Effect::Remaps),
    extra("reallocarray", Effect::Resizes(Size::Product(1, 2))),
    extra("free_sized", Effect::Frees),
    extra("free_aligned_sized", Effect::Frees),
    extra("cfree", Effect::Frees),
    extra("tc_free", Effect::Frees),
    extra("mallocx", malloc(FIRST)),
    extra("rallocx", Effect::Resizes(SECOND)),
    extra("dallocx", Effect::Frees),
    extra("sdallocx", Effect::Frees),
    // Every form of operator new, and then of operator delete.
    extra("_Znwm", NEW),
    extra("_ZnwmRKSt9nothrow_t", NEW),
    extra("_ZnwmSt11align_val_t", NEW),
    extra("_ZnwmSt11align_val_tRKSt9nothrow_t", NEW),
    extra("_Znam", NEW),
    extra("_ZnamRKSt9nothrow_t", NEW),
    extra("_ZnamSt11align_val_t", NEW),
    extra("_ZnamSt11align_val_tRKSt9nothrow_t", NEW),
    extra("_ZdlPv", Effect::Frees),
    extra("_ZdlPvm", Effect::Frees),
    extra("_ZdlPvRKSt9nothrow_t", Effect::Frees),
    extra("_ZdlPvSt11align_val_t", Effect::Frees),
    extra("_ZdlPvmSt11align_val_t", Effect::Frees),
    extra("_ZdlPvSt11align_val_tRKSt9nothrow_t", Effect::Frees),
    extra("_ZdaPv", Effect::Frees),
    extra("_ZdaPvm", Effect::Frees),
    extra("_ZdaPvRKSt9nothrow_t", Effect::Frees),
    extra("_ZdaPvSt11align_val_t", Effect::Frees),
    extra("_ZdaPvmSt11align_val_t", Effect::Frees),
    extra("_ZdaPvSt11align_val_tRKSt9nothrow_t", Effect::Frees),
];
