//! Unwinding and naming without a JVM: in the test program itself, and on garbage.

use std::arch::asm;
use std::hint::black_box;

use super::cpu::Rule;
use super::image::Image;
use super::symbols::readable;
use super::table::Table;
use super::{Frame, Libraries, eh_frame};
use crate::frame::FrameKind;
use crate::os::{self, CopiedMemory, Memory, Registers};
use crate::stack_buffer::StackBuffer;

fn libraries(most_bytes: usize) -> Libraries {
    let libraries = Libraries::default();
    assert!(libraries.refresh(most_bytes) <= most_bytes);
    libraries
}

fn name(libraries: &Libraries, address: usize) -> Option<String> {
    Some(libraries.function_at(address, &|_| true)?.names?.0)
}

/// Xorshift from a fixed seed.
fn numbers() -> impl FnMut(usize) -> usize {
    let mut random = fastrand::Rng::with_seed(1);
    move |below| random.usize(..below)
}

#[inline(never)]
fn stack_under(depth: usize, libraries: &Libraries) -> StackBuffer {
    if depth > 0 {
        return black_box(stack_under(depth - 1, libraries));
    }
    let (mut stack, mut frame) = (StackBuffer::new(100), Frame::at(&Registers::default()));
    // SAFETY: it only copies registers.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "lea rax, [rip]; mov rcx, rsp; mov rdx, rbp",
            out("rax") frame.pc,
            out("rcx") frame.sp,
            out("rdx") frame.fp,
        );
        #[cfg(target_arch = "aarch64")]
        asm!("adr {}, .; mov {}, sp; mov {}, x29", out(reg) frame.pc, out(reg) frame.sp, out(reg) frame.fp);
    }
    libraries.tables().expect("nobody replaces them").unwind(
        &CopiedMemory::in_handler(1000),
        frame,
        |_| false,
        &mut stack,
    );
    stack
}

#[test]
fn a_thread_is_unwound_to_its_start_and_named() {
    let libraries = libraries(usize::MAX);
    let stack = stack_under(5, &libraries);
    let names = stack.frames().iter().map(|frame| match frame.kind() {
        FrameKind::Native(address) => name(&libraries, address).expect("it is in a library"),
        _ => panic!("the unwinding broke off"),
    });
    let names: Vec<String> = names.collect();
    assert_eq!(names.iter().take_while(|name| name.contains("stack_under")).count(), 6, "{names:#?}");
    assert!(names[6].contains("a_thread_is_unwound") && !stack.is_full(), "{names:#?}");
}

#[test]
fn without_room_for_symbols_a_library_stands_for_its_functions() {
    let address = libc::getenv as *const () as usize;
    assert_eq!(name(&libraries(usize::MAX), address).as_deref(), Some("getenv"));
    assert_eq!(name(&libraries(0), address).as_deref(), Some("libc.so.6"));
    assert_eq!(name(&libraries(0), 4096), None);
}

/// That for aarch64 has no rules.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_vdso_has_rules_and_names_though_it_has_no_file() {
    let is_vdso = |library: &os::LoadedLibrary| library.path.starts_with("linux-vdso.so.1");
    let vdso = os::loaded_libraries().into_iter().find(is_vdso).and_then(Image::of).expect("Linux has one");
    let (libraries, table) =
        (libraries(usize::MAX), eh_frame::table_of(&vdso, usize::MAX).expect("it has rules"));
    let mut code = vdso.loaded.code.clone();
    let entry = code.find(|&address| name(&libraries, address).as_deref() == Some("clock_gettime"));
    let rule = table.rule(entry.and_then(|entry| vdso.offset(entry)).expect("it has that function"));
    assert!(matches!(rule, Rule::AboveSp { words: 1, .. }), "{rule:?}");
}

#[cfg(target_arch = "aarch64")]
#[test]
fn entries_of_a_plt_are_found_with_and_without_branch_protection() {
    let (adrp, add, br) = (0xF0FF_FFF0, 0x9100_6210, 0xD61F_0220);
    let plain = [adrp, 0xF940_0E11, add, br];
    let protected = [0xD503_245F, adrp, 0xF940_1211, add, 0xD503_219F, br];
    let code = Vec::from_iter(plain.into_iter().chain(protected).flat_map(u32::to_le_bytes));
    let entries = Vec::from_iter(super::cpu::plt_entries(&code, 0x5100));
    assert_eq!(entries, [(0x5100..0x5110, 0x4018), (0x5110..0x5128, 0x4020)]);
}

#[test]
fn names_lose_their_mangling_parameters_and_suffixes() {
    for (symbol, expected) in [
        ("_ZN7Compile8OptimizeEv", "Compile::Optimize"),
        ("_ZN7Compile8OptimizeEv.part.0.cold", "Compile::Optimize"),
        ("_Z3maxIiET_S0_S0_", "max<int>"),
        ("deflate_slow.isra.0", "deflate_slow"),
        ("memcpy@@GLIBC_2.14", "memcpy"),
        ("_Znonsense", "_Znonsense"),
    ] {
        assert_eq!(readable(symbol), expected);
    }
}

#[test]
fn a_table_finds_the_last_rule_at_or_before_each_offset() {
    let (mut random, mut table, mut rows, mut offset) = (numbers(), Table::default(), Vec::new(), 100);
    for _ in 0..500 {
        let step = [3, 50, 10_000][random(3)];
        offset += random(step) as u32;
        rows.push((offset, [Rule::Unknown, Rule::Bottom, Rule::Signal][random(3)]));
        table.add(offset, rows[rows.len() - 1].1);
    }
    for at in rows.iter().flat_map(|&(start, _)| [start - 1, start, start + 3000]).chain([0, u32::MAX]) {
        let expected = rows.iter().rfind(|&&(start, _)| start <= at).map_or(Rule::Unknown, |&(_, rule)| rule);
        assert_eq!(table.rule(at), expected, "{at}");
    }
}

#[test]
fn no_damage_to_a_library_makes_its_table_panic() {
    let is_libc = |library: &os::LoadedLibrary| library.path.ends_with("libc.so.6");
    let libc = os::loaded_libraries().into_iter().find(is_libc).and_then(Image::of).expect("it is loaded");
    let header = libc.bytes(&libc.loaded.eh_frame_hdr).expect("it has rules");
    let distance = i32::from_le_bytes(*header[4..].first_chunk().expect("a pointer to them"));
    let start = (libc.loaded.eh_frame_hdr.start + 4).wrapping_add_signed(distance as isize);
    let (whole, mut random) = (libc.bytes_up_to(start, 4096).expect("they are there"), numbers());
    let entries: Vec<usize> = (0..whole.len()).step_by(4).collect();
    let mut with_rules = 0;
    for round in 0..300 {
        let mut section = whole.clone();
        (0..round).for_each(|_| section[random(whole.len())] = random(256) as u8);
        let offset = |address| libc.offset(address as usize).filter(|&offset| offset < 1 << 24);
        with_rules += usize::from(eh_frame::evaluate(&section, start, &entries, offset).bytes() > 0);
    }
    assert!(with_rules > 100, "{with_rules}");
}

/// Words from address 0 on.
impl Memory for Vec<usize> {
    fn word(&self, address: usize) -> Option<usize> {
        self.get(address / size_of::<usize>()).copied()
    }
}

#[test]
fn no_garbage_on_a_stack_makes_unwinding_panic_or_run_on() {
    let (libraries, mut random, mut deepest) = (libraries(usize::MAX), numbers(), 0);
    let tables = libraries.tables().expect("nobody replaces them");
    let mut garbage = || match (random(4), &tables.0[random(tables.0.len())].0) {
        (0, _) => usize::MAX - random(64),
        (1, _) => 8 * random(512),
        (_, code) => code.start + random(code.len()),
    };
    for _ in 0..100 {
        let memory: Vec<usize> = (0..512).map(|_| garbage()).collect();
        for _ in 0..100 {
            let (frame, mut stack) = (
                Frame::at(&Registers { pc: garbage(), sp: garbage(), fp: garbage(), ..Registers::default() }),
                StackBuffer::new(20),
            );
            tables.unwind(&memory, frame, |_| false, &mut stack);
            deepest = deepest.max(stack.frames().len());
        }
    }
    assert!(deepest > 4, "the garbage was never followed");
}
