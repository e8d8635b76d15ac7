//! On code that an assembler has encoded. They run on any processor.

use super::decode::Transfer;
use super::*;

const CODE: usize = 0x1000;
const CALLER: Place = Place { pc: 0xFFFF_8000_1234, sp: 0x9000, fp: 0x9040 };
const SIGNED: usize = CALLER.pc | 0x2A << 48;

const NOP: u32 = 0xD503_201F;
const RET: u32 = 0xD65F_03C0;
const BL: u32 = 0x9400_0040;

/// Some code, and a stack that has a record of [`CALLER`] and nothing else.
struct Machine<'a> {
    code: &'a [u32],
    record: usize,
}

impl Memory for Machine<'_> {
    fn word(&self, address: usize) -> Option<usize> {
        let instruction = |index| self.code.get(index).map_or(0, |&word: &u32| word as usize);
        match address.wrapping_sub(self.record) {
            0 => Some(CALLER.fp),
            8 => Some(SIGNED),
            _ => address
                .checked_sub(CODE)
                .map(|offset| instruction(offset / 4) | instruction(offset / 4 + 1) << 32),
        }
    }
}

impl Machine<'_> {
    fn look_ahead(&self, index: usize, below_caller: usize, fp: usize, lr: usize) -> Outlook {
        let at = Place { pc: CODE + 4 * index, sp: CALLER.sp - below_caller, fp };
        look_ahead(self, at, Known { lr: Some(lr), x9: Some(CALLER.sp + 8), x20: Some(8) }, 8)
    }

    #[track_caller]
    fn assert_finds_caller(&self, index: usize, below_caller: usize, fp: usize, lr: usize) {
        match self.look_ahead(index, below_caller, fp, lr) {
            Outlook::Leaves(caller) | Outlook::Saves { caller, .. } => {
                assert_eq!(caller, CALLER, "at {index}")
            }
            stays => panic!("{stays:?} at {index}"),
        }
    }
}

#[test]
fn instructions_are_decoded() {
    use Instruction::*;
    let of = |registers, offset, moves_sp| Transfer { registers, offset, moves_sp };
    let (record, link, others) = ([Some(FP), Some(LR)], [Some(LR), None], [None; 2]);
    let cases: [(&str, &[u32], Instruction); 28] = [
        ("sub sp, sp, #48", &[0xD100_C3FF], MoveSp(-48)),
        ("sub x9, sp, #20, lsl #12", &[0xD140_53E9], Other),
        ("cmp sp, x8", &[0xEB28_63FF], Other),
        ("mov x12, #5024; sub sp, sp, x12", &[0xD282_740C, 0xCB2C_63FF], MoveSp(-5024)),
        ("nop; add sp, sp, x12", &[NOP, 0x8B2C_63FF], Opaque),
        ("addvl sp, sp, #-2", &[0x043F_57DF], Opaque),
        ("mov sp, x29", &[0x9100_03BF], SetSp(FP, 0)),
        ("and sp, x20, #-16", &[0x927C_EE9F], SetSp(20, 0)),
        ("add x29, sp, #80", &[0x9101_43FD], SetFp(80)),
        ("stp x29, x30, [sp, #32]", &[0xA902_7BFD], Store(of(record, 32, 0))),
        ("stp x29, x30, [sp, #-80]!", &[0xA9BB_7BFD], Store(of(record, -80, -80))),
        ("ldp x29, x30, [sp], #80", &[0xA8C5_7BFD], Load(of(record, 0, 80))),
        ("stp x29, x30, [x1]", &[0xA900_783D], Other),
        ("stp w29, w30, [sp, #8]", &[0x2901_7BFD], Store(of(others, 8, 0))),
        ("stp d8, d9, [sp, #-16]!", &[0x6DBF_27E8], Store(of(others, -16, -16))),
        ("ldp q0, q1, [sp], #32", &[0xACC1_07E0], Load(of(others, 0, 32))),
        ("ld1 {v0.1d-v3.1d}, [sp], #32", &[0x0CDF_2FE0], Load(of(others, 0, 32))),
        ("st1 {v0.2d-v3.2d}, [sp], x8", &[0x4C88_2FE0], Opaque),
        ("str x30, [sp, #-16]!", &[0xF81F_0FFE], Store(of(link, -16, -16))),
        ("ldr x30, [sp], #16", &[0xF841_07FE], Load(of(link, 0, 16))),
        ("ldr x30, [sp, #24]", &[0xF940_0FFE], Load(of(link, 24, 0))),
        ("adr x30, .+8", &[0x1000_005E], SetLr),
        ("b .-8", &[0x17FF_FFFE], Jump(-8)),
        ("blr x8", &[0xD63F_0100], Call),
        ("retaa", &[0xD65F_0BFF], Return),
        ("adrp x8; add x8, x8, #16; br x8", &[0x9000_0008, 0x9100_4108, 0xD61F_0100], TailCall),
        ("nop; nop; br x8", &[NOP, NOP, 0xD61F_0100], Opaque),
        ("brk #0", &[0xD420_0000], Opaque),
    ];
    for (text, code, expected) in cases {
        let last = CODE + 4 * (code.len() - 1);
        assert_eq!(Instruction::at(&Machine { code, record: 0 }, last), Some(expected), "{text}");
    }
}

#[test]
fn the_caller_of_a_compiled_method_is_found_at_each_instruction() {
    let code = &[
        NOP,
        0xD100_C3FF, // sub sp, sp, #48
        0xA902_7BFD, // stp x29, x30, [sp, #32]
        0xA9BF_07E0, // stp x0, x1, [sp, #-16]!
        BL,
        0xA8C1_07E0, // ldp x0, x1, [sp], #16
        0xA942_7BFD, // ldp x29, x30, [sp, #32]
        0x9100_C3FF, // add sp, sp, #48
        0xEB28_63FF, // cmp sp, x8
        0x5400_0048, // b.hi
        RET,
    ];
    let machine = Machine { code, record: CALLER.sp - 16 };
    for (index, below_caller) in [0, 0, 48, 48, 64, 64, 48, 48, 0, 0, 0].into_iter().enumerate() {
        let (fp, lr) = if (3..7).contains(&index) { (7, CODE + 20) } else { (CALLER.fp, CALLER.pc) };
        machine.assert_finds_caller(index, below_caller, fp, lr);
    }
}

#[test]
fn the_caller_of_a_c_function_that_signs_its_return_address_is_found() {
    let code = &[
        0xD503_233F, // paciasp
        0xA9BB_7BFD, // stp x29, x30, [sp, #-80]!
        0x9100_03FD, // mov x29, sp
        0xD282_740C, // mov x12, #5024
        0xCB2C_63FF, // sub sp, sp, x12
        BL,
        0x9100_03BF, // mov sp, x29
        0xA8C5_7BFD, // ldp x29, x30, [sp], #80
        0xD65F_0BFF, // retaa
    ];
    let record = CALLER.sp - 80;
    let machine = Machine { code, record };
    for (index, below_caller) in [0, 0, 80, 80, 80, 5104, 5104, 80, 0].into_iter().enumerate() {
        let fp = if (3..8).contains(&index) { record } else { CALLER.fp };
        machine.assert_finds_caller(
            index,
            below_caller,
            fp,
            if (6..8).contains(&index) { CODE } else { SIGNED },
        );
    }
    assert_eq!(caller_of_function(&machine, CODE + 24, record), Some(CALLER));
    assert_eq!(
        saved_link(&machine, CODE + 20),
        Some(SavedLink { above_sp: 5032, below_end: 72, is_in_record: true })
    );
}

#[test]
fn the_interpreter_returns_to_the_sp_that_it_has_in_a_register() {
    // ldp x29, x30, [sp], #16; mov x20, x9; and sp, x20, #-16
    let machine = Machine { code: &[0xA8C1_7BFD, 0xAA09_03F4, 0x927C_EE9F, RET], record: CALLER.sp - 96 };
    machine.assert_finds_caller(0, 96, machine.record, 0);
}

#[test]
fn nothing_is_claimed_of_a_loop_or_of_a_link_that_a_call_has_overwritten() {
    // ldp q0, q1, [sp], #32; nop; nop; b .-8
    for code in [&[0xACC1_07E0, NOP, NOP, 0x17FF_FFFE], &[0xACC1_07E0, BL, NOP, RET]] {
        let outlook = Machine { code, record: 0 }.look_ahead(0, 96, 0, CALLER.pc);
        assert_eq!(outlook, Outlook::Stays { highest_sp: CALLER.sp - 64 });
    }
}

#[test]
fn the_return_from_a_signal_is_known_by_its_two_instructions() {
    let machine = Machine { code: &[NOP, 0xD280_1168, 0xD400_0001, NOP, 0xD400_0001], record: 0 };
    let found = Vec::from_iter((0..5).filter(|index| is_signal_return(&machine, CODE + 4 * index)));
    assert_eq!(found, [1, 2]);
}

#[test]
fn no_code_makes_the_reading_panic_or_run_on() {
    let (mut random, mut exits) = (fastrand::Rng::with_seed(1), 0);
    let likely = [RET, BL, 0xD100_C3FF, 0xA9BB_7BFD, 0xA8C5_7BFD, 0xCB2C_63FF, 0x9100_03BF, 0x17FF_FFFE];
    for _ in 0..2000 {
        let mut instruction = || {
            likely[random.usize(..likely.len())]
                ^ random.u32(..) & random.u32(..) & random.u32(..) & random.u32(..)
        };
        let machine = Machine { code: &[(); 32].map(|()| instruction()), record: 0 };
        let [sp, fp] = [(); 2].map(|()| [0, 8, CALLER.sp, usize::MAX - 7][random.usize(..4)]);
        let at = Place { pc: CODE + 4 * random.usize(..32), sp, fp };
        let known = Known { lr: Some(SIGNED), x9: None, x20: Some(fp) };
        exits += usize::from(!matches!(look_ahead(&machine, at, known, 100), Outlook::Stays { .. }));
        caller_of_function(&machine, at.pc, fp);
    }
    assert!(exits > 50, "{exits}");
}

#[test]
fn a_jump_to_a_stub_with_a_return_address_of_its_own_tells_no_caller() {
    // adr x30, .+8; b .+8; nop; stp x29, x30, [sp, #-16]!
    let machine = Machine { code: &[0x1000_005E, 0x1400_0002, NOP, 0xA9BF_7BFD], record: 0 };
    assert_eq!(machine.look_ahead(0, 32, 0, CODE), Outlook::Stays { highest_sp: CALLER.sp - 32 });
}
