//! A guess at the innermost frames: `innermost` makes them, and the search tries them.

use std::ops::ControlFlow::{self, Continue};

use super::code::{Blob, VmView};
use super::cpu::Frame;
use crate::os::{Memory, Registers};
use crate::vm::hotspot::reader::Address;

/// What the JVM's record of the thread says.
#[derive(Clone, Copy)]
pub struct Situation {
    pub stack_base: Address,
    /// The last Java frame, if the thread has left Java code in an orderly way.
    pub anchored: Option<Frame>,
    #[cfg_attr(target_arch = "aarch64", allow(dead_code, reason = "frame records lead there"))]
    pub continuation: Option<Address>,
}

#[derive(Clone, Copy)]
pub struct Guess {
    pub leaf: Leaf,
    pub caller: Frame,
}

/// The Java method that is running, if one is.
#[derive(Clone, Copy)]
pub enum Leaf {
    None,
    /// The interpreter has not built its frame yet. The address comes from a register that may have been reused.
    Entering(Address),
    Interpreted {
        fp: Address,
        bytecode: Address,
    },
    Compiled(Blob, Address),
}

/// Stops the guessing with `Break`.
pub type Verdict = ControlFlow<()>;

/// Each processor's file adds the places that it tries.
pub struct Guesser<'a, M, T> {
    pub vm: &'a VmView<'a, M>,
    pub situation: Situation,
    pub registers: &'a Registers,
    pub test: T,
}

impl<M: Memory, T: FnMut(Guess) -> Verdict> Guesser<'_, M, T> {
    pub fn caller(&mut self, leaf: Leaf, caller: Option<Frame>) -> Verdict {
        let stack = Address(self.registers.sp)..self.situation.stack_base;
        match caller.filter(|caller| self.vm.is_generated(caller.pc) && stack.contains(&caller.sp)) {
            Some(caller) => (self.test)(Guess { leaf, caller }),
            None => Continue(()),
        }
    }
}
