//! The walk without a JVM: on a small made-up one, and on that one damaged at random.

use std::cell::Cell;

use super::code::VmView;
use super::continuations::ContinuationLayout;
use super::cpu;
use super::layout::*;
use super::memo::Memo;
use super::search::{self, Outcome};
use crate::frame::{FrameKind, Position};
use crate::jvmti::MethodId;
use crate::os::{Memory, Registers};
use crate::stack_buffer::StackBuffer;
use crate::vm::hotspot::metadata::MethodLayout;
use crate::vm::hotspot::reader::{Address, Reader, WORD};
use crate::vm::hotspot::stand_ins::is_stand_in;

const START: usize = 0x10000;
const THREAD: usize = START;
const CLASS: usize = 0x10100;
/// Four methods of 0x100 bytes. Each has its id at 0x80, and from bytecode 8 on the line 10 * (number + 1) + 1.
const METHODS: usize = 0x10200;
const SEGMENT_MAP: usize = 0x10600;
const NAMES: usize = 0x10680;
/// Blocks of 0x200 bytes: stubs, the interpreter, and method 2 compiled with method 3 inlined.
const CODE: usize = 0x10800;
const CALL_STUB_RETURN: usize = CODE + 0x100;
const THAW_STUB: usize = CODE + 0x180;
const INTERPRETER: usize = CODE + 0x280;
const COMPILED: usize = CODE + 0x410;
const RETURN_TO_COMPILED: usize = COMPILED + 0x120;
const OBJECTS: usize = 0x10E00;
const STACK: usize = 0x11000;
const END: usize = 0x11400;

#[derive(Clone)]
struct Image {
    words: Vec<usize>,
    loads: Cell<usize>,
}

impl Memory for &Image {
    fn word(&self, address: usize) -> Option<usize> {
        self.loads.set(self.loads.get() + 1);
        self.words.get(address.checked_sub(START)? / WORD).copied()
    }
}

fn method(number: usize) -> usize {
    METHODS + 0x100 * number
}

fn bytecode(number: usize, index: usize) -> usize {
    method(number) + 0x40 + index
}

fn layout() -> Layout {
    let part = |field| Part { offset: Some(field), ..Part::default() };
    let reserved = Address(CODE)..Address(OBJECTS);
    Layout {
        thread: ThreadLayout {
            state: 8,
            state_in_java: 8,
            state_in_vm: 6,
            anchor: 16,
            anchor_pc: 8,
            anchor_fp: 16,
            call_stub_return: Address(CALL_STUB_RETURN),
            ..ThreadLayout::default()
        },
        code: CodeLayout {
            heaps: vec![CodeHeap { reserved, segment_map: Address(SEGMENT_MAP), segment_shift: 8 }],
            block_header_bytes: 16,
            blob_bytes: 8,
            frame_words: 16,
            frame_complete: 24,
            instructions: part(32),
            ..CodeLayout::default()
        },
        compiled: CompiledLayout {
            method: 40,
            compile_id: 48,
            original_pc: 56,
            trampolines: part(64),
            deopt_handlers: [part(64); 2],
            descriptors: part(72),
            descriptors_end: part(80),
            descriptor_bytes: 16,
            descriptor_pc: 0,
            descriptor_scope: 8,
            scopes: part(80),
            metadata: part(88),
        },
        method: MethodLayout {
            body_header_bytes: 0x30,
            has_lines_flag: 1,
            code_bytes: 8,
            number: 16,
            name_index: 24,
            signature_index: 24,
            pool: 32,
            pool_header_bytes: 0x80,
            class_ids: 8,
            class_methods: 16,
            array_elements: 8,
            number_bias: 1,
            ..MethodLayout::default()
        },
        interpreter: InterpreterLayout {
            code: Address(INTERPRETER)..Address(CODE + 0x400),
            frameless: [Address(INTERPRETER + 0x100)..Address(INTERPRETER + 0x140)].into(),
            bytecode_slot: cpu::bytecode_slot(21),
        },
        continuations: Some(ContinuationLayout {
            thread_entry: 40,
            thread_object: 48,
            chunk_top: 8,
            chunk_bottom: 16,
            chunk_stack: 24,
            ..ContinuationLayout::default()
        }),
    }
}

impl Image {
    /// The stack is method 0 interpreted, which called the compiled code, which called method 1 interpreted.
    fn new() -> Self {
        let mut image = Self { words: vec![0; (END - START) / WORD], loads: Cell::new(0) };
        image.put(THREAD, &[END, 8, 0, 0, 0, 0, OBJECTS]);
        image.put(CLASS, &[CLASS, CLASS + 0x20, CLASS + 0x50, 0, 4]);
        image.put(CLASS + 0x50, &[4]);
        for number in 0..4 {
            let at = method(number);
            image.put(at, &[at + 0x10, 0, 1, 16, number, number, CLASS]);
            image.put_bytes(bytecode(number, 16), &[0xFF, 1, 20 * (number as u8 + 1) + 1, 8 << 3 | 1, 0]);
            image.put(at + 0x80, &[at]);
            image.put(CLASS + 0x28 + number * WORD, &[at + 0x80]);
            image.put(CLASS + 0x58 + number * WORD, &[at]);
            image.put(CLASS + 0x80 + number * WORD, &[NAMES + 0x20 + number * WORD]);
        }
        image.put_bytes(SEGMENT_MAP, &[0, 1, 0, 1, 0, 1]);
        image.put_bytes(NAMES, b"a stub\0\0");
        image.put_bytes(NAMES + 8, b"nmethod\0");
        image.put(CODE, &[1, 0, NAMES, 0x1F0]);
        image.put(
            CODE + 0x400,
            &[1, 0, NAMES + 8, 0x1F0, 6, 8, 0x100, method(2), 77, 8, 0x1E0, 0x80, 0x90, 0xA0],
        );
        image.put(COMPILED + 0x80, &[0x20, 4]);
        image.put_bytes(COMPILED + 0x90, &[0, 1, 2, 10, 2, 3, 2]);
        image.put(COMPILED + 0xA0, &[method(2), method(3)]);

        image.put_interpreted(STACK + 0x100, 1, STACK + 0x110, RETURN_TO_COMPILED, 0);
        image.put(STACK + 0x130, &[STACK + 0x200, INTERPRETER]);
        image.put_interpreted(STACK + 0x200, 0, STACK + 0x220, CALL_STUB_RETURN, STACK + 0x300);
        image.put(Address(STACK + 0x300).slot(cpu::CALL_WRAPPER_SLOT).0, &[STACK + 0x340]);
        image
    }

    /// The compiled frame returns into the thawing stub, and a chunk holds two more of it.
    fn with_frozen_frames() -> Self {
        let mut image = Self::new();
        image.put(THREAD + 40, &[STACK + 0x140]);
        image.put(STACK + 0x138, &[THAW_STUB]);
        image.put_bytes(NAMES + 0x20 + 2 * WORD, b"enter");
        image.put(
            OBJECTS,
            &[OBJECTS + 8, OBJECTS + 16, OBJECTS + 24, OBJECTS + 32, 0, 2, 14, 0, RETURN_TO_COMPILED],
        );
        image.put(OBJECTS + 56 + 7 * WORD, &[RETURN_TO_COMPILED]);
        image
    }

    fn put(&mut self, at: usize, words: &[usize]) {
        self.words[(at - START) / WORD..][..words.len()].copy_from_slice(words);
    }

    fn put_bytes(&mut self, at: usize, bytes: &[u8]) {
        let mut word = [0; WORD];
        word[..bytes.len()].copy_from_slice(bytes);
        self.put(at, &[usize::from_le_bytes(word)]);
    }

    fn put_interpreted(&mut self, fp: usize, number: usize, caller_sp: usize, pc: usize, caller_fp: usize) {
        self.put(Address(fp).slot(cpu::bytecode_slot(21)).0, &[bytecode(number, 9)]);
        self.put(fp - 3 * WORD, &[method(number), 0, caller_sp, caller_fp, pc]);
    }

    /// Gives the frames as ids and positions.
    fn walk(&self, registers: Registers, memo: &mut Memo) -> (Outcome, Vec<(usize, Position)>) {
        let (layout, mut stack) = (layout(), StackBuffer::new(16));
        let vm = VmView { read: Reader::new(self, search::fuel_for(16)), layout: &layout, native: None };
        let outcome = search::walk(&vm, Address(THREAD), &registers, memo, &mut stack);
        let java = stack.frames().iter().filter_map(|frame| match frame.kind() {
            FrameKind::Java(id, position) => Some((id.0, position)),
            FrameKind::Marker(_) | FrameKind::Native(_) => None,
        });
        (outcome, java.collect())
    }

    #[track_caller]
    fn assert_walks(&self, registers: Registers, memo: &mut Memo, outcome: Outcome, lines: &[u16]) {
        let frame = |&line| (method(usize::from(line / 10 - 1)) + 0x80, Position::Line(line));
        assert_eq!(self.walk(registers, memo), (outcome, lines.iter().map(frame).collect()));
    }
}

fn at(pc: usize, sp: usize, fp: usize) -> Registers {
    Registers { pc, sp: STACK + sp, fp: STACK + fp, ..Registers::default() }
}

fn in_interpreter() -> Registers {
    at(INTERPRETER + 0x40, 0xB0, 0x100)
}

#[test]
fn interpreted_compiled_and_inlined_frames_are_found_the_same_way_twice() {
    let (image, mut memo) = (Image::new(), Memo::new());
    image.assert_walks(in_interpreter(), &mut memo, Outcome::Whole, &[21, 40, 31, 11]);
    let first_loads = image.loads.take();
    image.assert_walks(in_interpreter(), &mut memo, Outcome::Whole, &[21, 40, 31, 11]);
    assert!(image.loads.get() < first_loads / 2, "{:?} after {first_loads}", image.loads);
}

#[cfg(target_arch = "aarch64")]
#[test]
fn a_frame_is_found_at_each_stage_of_its_life() {
    let (mut image, memo) = (Image::new(), &mut Memo::default());
    let entry = COMPILED + 0x100;
    // sub sp, sp, #48; stp x29, x30, [sp, #32], and then ldp x29, x30, [sp, #32]; add sp, sp, #48; ret
    image.put(entry, &[0xA902_7BFD_D100_C3FF]);
    image.put(entry + 0x40, &[0x9100_C3FF_A942_7BFD, 0xD65F_03C0]);
    for (offset, sp, fp, lr) in [
        (0, 0x140, 0x200, INTERPRETER),
        (4, 0x110, 0x200, INTERPRETER),
        (0x40, 0x110, 0, RETURN_TO_COMPILED),
        (0x44, 0x110, 0x200, INTERPRETER),
        (0x48, 0x140, 0x200, INTERPRETER),
    ] {
        image.assert_walks(Registers { lr, ..at(entry + offset, sp, fp) }, memo, Outcome::Whole, &[30, 11]);
    }
    image.assert_walks(at(entry + 0x10, 0x110, 0), memo, Outcome::Whole, &[40, 31, 11]);
    // add x29, sp, #80; stp xzr, x13, [sp, #64]
    image.put(INTERPRETER + 0x138, &[0xA904_37FF_9101_43FD]);
    let entering = Registers {
        lr: RETURN_TO_COMPILED,
        x12: method(1),
        x13: STACK + 0x110,
        ..at(INTERPRETER + 0x108, 0x80, 0)
    };
    image.assert_walks(entering, memo, Outcome::Whole, &[20, 40, 31, 11]);
}

#[cfg(target_arch = "aarch64")]
#[test]
fn an_interpreter_that_builds_other_frames_fails_the_check() {
    let mut image = Image::new();
    // `add x29, sp, #80` or `#96`, and the caller's sp from x13, x19 or x14.
    for (code, is_expected) in [
        (0xA904_37FF_9101_43FD, true),
        (0xA904_4FFF_9101_43FD, true),
        (0xA904_37FF_9101_83FD, false),
        (0xA904_3BFF_9101_43FD, false),
    ] {
        image.put(INTERPRETER + 0x138, &[code]);
        assert_eq!(
            cpu::builds_expected_frames(&Reader::new(&image, 100), &layout().interpreter),
            is_expected
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_frame_is_found_at_each_stage_of_its_life() {
    let (mut image, memo) = (Image::new(), &mut Memo::default());
    let entry = COMPILED + 0x100;
    image.put_bytes(entry, &[0x55, 0x48, 0x83, 0xEC, 0x20]);
    image.put_bytes(entry + 0x40, &[0x5D, 0xC3]);
    for registers in [
        at(entry, 0x138, 0x200),
        at(entry + 1, 0x130, 0x200),
        at(entry + 0x40, 0x130, 0),
        at(entry + 0x41, 0x138, 0x200),
    ] {
        image.assert_walks(registers, memo, Outcome::Whole, &[30, 11]);
    }
    image.assert_walks(at(entry + 0x10, 0x110, 0), memo, Outcome::Whole, &[40, 31, 11]);
    let entering = Registers {
        rax: RETURN_TO_COMPILED,
        rbx: method(1),
        r13: STACK + 0x110,
        ..at(INTERPRETER + 0x108, 0x80, 0)
    };
    image.assert_walks(entering, memo, Outcome::Whole, &[20, 40, 31, 11]);
}

#[test]
fn a_frame_that_awaits_deoptimisation_keeps_its_place() {
    let mut image = Image::new();
    image.put(STACK + 0x108, &[COMPILED + 0x1E0, 0, RETURN_TO_COMPILED]);
    image.assert_walks(in_interpreter(), &mut Memo::new(), Outcome::Whole, &[21, 40, 31, 11]);
}

#[test]
fn what_was_remembered_of_replaced_code_is_forgotten() {
    let (mut image, mut memo) = (Image::new(), Memo::new());
    image.assert_walks(in_interpreter(), &mut memo, Outcome::Whole, &[21, 40, 31, 11]);
    image.put(COMPILED + 48, &[78]);
    image.put(COMPILED + 0xA0, &[method(3), method(2)]);
    image.assert_walks(in_interpreter(), &mut memo, Outcome::Whole, &[21, 30, 41, 11]);
}

#[test]
fn a_stack_that_breaks_keeps_its_innermost_frames() {
    let mut image = Image::new();
    image.put(STACK + 0x200 - 3 * WORD, &[CLASS]);
    image.assert_walks(in_interpreter(), &mut Memo::new(), Outcome::Broken, &[21, 40, 31]);
}

#[test]
fn frozen_frames_follow_those_on_the_stack() {
    let mut image = Image::with_frozen_frames();
    image.assert_walks(in_interpreter(), &mut Memo::new(), Outcome::Whole, &[21, 40, 31, 40, 31, 40, 31]);
    image.put_bytes(NAMES + 0x20 + 2 * WORD, b"work");
    image.assert_walks(
        in_interpreter(),
        &mut Memo::new(),
        Outcome::OnlyThawed,
        &[21, 40, 31, 40, 31, 40, 31],
    );
    image.put(OBJECTS + 24, &[8]);
    image.assert_walks(in_interpreter(), &mut Memo::new(), Outcome::OnlyThawed, &[21, 40, 31]);
}

#[cfg(target_arch = "x86_64")]
fn wild_registers(mut garbage: impl FnMut() -> usize) -> Registers {
    let [pc, sp, fp, rax, rbx, rdx, rdi, r11, r13] = [(); _].map(|()| garbage());
    Registers { pc, sp, fp, rax, rbx, rdx, rdi, r11, r13 }
}

#[cfg(target_arch = "aarch64")]
fn wild_registers(mut garbage: impl FnMut() -> usize) -> Registers {
    let [pc, sp, fp, lr, x3, x9, x12, x13, x19, x20, x22] = [(); _].map(|()| garbage());
    Registers { pc, sp, fp, lr, x3, x9, x12, x13, x19, x20, x22 }
}

/// A walk must end, without a panic, and give only ids that point to something that claims them.
#[test]
fn no_garbage_makes_a_walk_panic_or_run_on() {
    let mut numbers = fastrand::Rng::with_seed(1);
    let mut random = |below: usize| numbers.usize(..below);
    let (images, mut outcomes) = ([Image::new(), Image::with_frozen_frames()], Vec::new());
    for round in 0..4000 {
        let mut image = images[round % 2].clone();
        let used: Vec<usize> = (0..image.words.len()).filter(|&index| image.words[index] != 0).collect();
        let mut garbage = |image: &Image| match random(6) {
            0 => random(usize::MAX),
            1 => usize::MAX - random(64),
            2 => random(300),
            3 => START + random(END - START),
            4 => START + WORD * random(image.words.len()),
            _ => image.words[used[random(used.len())]],
        };
        for _ in 0..[1, 3, 10, 100, 1000][round % 5] {
            let choice = garbage(&image) / WORD + garbage(&image) % WORD;
            let index = if round % 5 < 3 { used[choice % used.len()] } else { choice % image.words.len() };
            image.words[index] = garbage(&image);
        }
        let wild = wild_registers(|| garbage(&image));
        let mut memo = if round % 16 < 2 { Memo::new() } else { Memo::default() };
        for registers in [in_interpreter(), wild, Registers { pc: wild.pc, ..in_interpreter() }] {
            let (outcome, frames) = image.walk(registers, &mut memo);
            assert!(image.loads.take() <= 2 * search::fuel_for(16), "round {round}");
            let vm = VmView { read: Reader::new(&image, 10_000), layout: &layout(), native: None };
            assert!(
                frames.iter().all(|&(id, _)| is_stand_in(MethodId(id)) || vm.is_method_id(Address(id))),
                "round {round}"
            );
            outcomes.push(outcome);
        }
    }
    for outcome in [Outcome::Whole, Outcome::Empty, Outcome::OnlyThawed, Outcome::Broken] {
        assert!(outcomes.contains(&outcome), "the damage never led to {outcome:?}");
    }
}
