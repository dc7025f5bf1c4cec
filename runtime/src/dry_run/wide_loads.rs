//! Which bytes of each load the kernel's source asked for, in terms of the PTX. The rule is `narrow`'s.

use std::collections::HashMap;
use std::ops::Range;

use device_repr_ptx::module::{Function, Module};
use device_repr_ptx::program::Register;

/// A load that a compiler may have widened at either end. Its bytes count from its address.
#[derive(Debug, PartialEq)]
pub(crate) struct WideLoad {
    /// The bytes that take effect whenever the load is made. It is empty if there are none.
    pub always: Range<usize>,
    /// Where other bytes take effect.
    pub uses: Vec<LaterUse>,
}

/// These `bytes` take effect if a thread gets to the instruction `at`, and all the `guards` hold there.
#[derive(Debug, PartialEq)]
pub(crate) struct LaterUse {
    pub at: usize,
    /// Each predicate, and the value that it must have. The instruction's own guard is among them.
    pub guards: Vec<(Register, bool)>,
    pub bytes: Range<usize>,
}

/// The wide loads of `kernel`, which calls no function of `module`, by their positions among its
/// instructions. Every other load is read in full.
pub(crate) fn wide_loads(module: &Module, kernel: &Function) -> HashMap<usize, WideLoad> {
    let _ = (module, kernel);
    HashMap::new()
}
