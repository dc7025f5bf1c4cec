//! Makes the *checked copy* of a kernel, which a safe launch runs in its place.
//!
//! 1. [`Checkable::read`] finds out whether a kernel can be checked. It needs only the PTX, so the
//!    bindings use it too.
//! 2. [`Checkable::copy`] writes the copy for one list of [`Pointer`]s, as a module of its own.
//!    `cuda/checked` loads that at the first launch with those types.
//! 3. Each launch gives the copy one more parameter than the original has: its
//!    [table](CheckedCopy).
//! 4. A thread that fails a check fills in a record and traps. [`CheckedCopy::stop`] reads that.
//!
//! # Why a safe launch is sound
//!
//! The promise is that a kernel reads only what it was lent and its module's variables, and writes
//! only the `&mut` buffers and `__device__` variables. It holds for any PTX and any data. Each step
//! below names the module that upholds it. `cuda/graph` carries the argument on to graphs, and
//! `tests/tests/gpu/bounds` tests it.
//!
//! ## The copy
//!
//! **We see all of the kernel.** `flat` makes one function of the kernel and all that it calls,
//! with all local variables in one *frame*. `code` writes each instruction anew from what was
//! parsed, so ptxas reads what we have read. `flat/allowed` goes through every opcode, and says why
//! it is harmless, checked or refused.
//!
//! **Each access is compared with memory that the kernel may use** (`copy/memory`). The table gives
//! each buffer's size, and each variable's address in the original module. An access of `n` bytes
//! is made only if `address - start < size - n + 1` for some buffer, variable, parameter or the
//! frame. The subtraction wraps and the comparison is unsigned, so an address before the start
//! fails, however it was computed. The limit is 0 where the size is under `n`, so nothing fits in
//! an empty or null buffer. A write counts only what may be written. Of a load that nvcc may have
//! widened past a buffer's end, `copy/wide` reads only the bytes inside.
//!
//! The hardware holds a shared address to the block's or the cluster's own memory. A cooperative
//! launch may also use the 8 bytes in which the driver keeps the grid's barrier.
//!
//! **Only one analysis is trusted.** `copy/origins` says which buffer an address comes from, and
//! the comparison is with that one. Where it cannot tell, the comparison is with all. So a mistake
//! there could stop a correct kernel, but never let an access through. Likewise, accesses that
//! share a check take their addresses from the register that was compared. The trusted analysis is
//! that of `copy/loops`, which says why it is right.
//!
//! **ptxas cannot undo a check.** `copy` lists what ptxas may assume of a program, and how the copy
//! gives it no ground to.
//!
//! ## The host
//!
//! - No policy lets a launch pass fewer bytes than a parameter has, or a raw address that is not
//!   null (`cuda/checked`, `check/loans`). An integer that a kernel uses as an address is compared
//!   like any other.
//! - The kernel may write any bytes, and cudarc's downloads validate nothing. So the elements of a
//!   `&mut` buffer must be valid for any bytes (`check/loans`). `Symbol::read` validates a
//!   variable, and an `unsafe` launch cannot trust one that a safe launch may have written.
//! - cudarc's event tracking can let a buffer be freed under a kernel: it ends with the last
//!   `new_stream`, a per-thread stream never starts it, and a second reader overwrites the first
//!   one's event. So the stream that will free a buffer waits for the kernel, and a per-thread
//!   stream is refused (`cuda/ordering/safe`).
//! - A launch that cudarc captures could outlive its buffers, and is refused there too.
//! - A programmatic dependent launch could write a buffer that the previous kernel still uses, so a
//!   safe one waits for that kernel (`cuda/launch/safe`).
//!
//! ## What we assume
//!
//! - ptxas and the device do what PTX says for the copy. PTX leaves a data race undefined; we take
//!   a racing load to give one value, and to be made once. It also leaves an `.aligned` instruction
//!   undefined where only part of a warp runs it; we take that to give wrong numbers, an error or a
//!   hang.
//! - The device refuses a misaligned access, and one outside shared memory. The driver waits for
//!   running kernels before it unloads a module.
//! - The program uses no item that our documentation hides, and keeps the conditions of its own
//!   `unsafe` code.
//! - No other thread begins a capture of the stream between our last look and the launch.
//! - cudarc waits where it says that it does. It skips a wait if the same call's previous wait has
//!   failed, or if another thread leaves an error in the context and a third takes it.
//! - cudarc's safe API gives a true address and length for each buffer, and frees none early.
//!
//! Some safe calls of cudarc 0.19.10 break the last three, and we cannot see them. Users have to
//! avoid those, so they are listed in `docs/safe-launches.md`, under "What safe code assumes".

// Only a launch on a device asks for a copy.
#![cfg_attr(not(feature = "cudarc"), allow(dead_code))]

mod code;
mod copy;
mod flat;
mod record;
#[cfg(test)]
mod robustness;
#[cfg(test)]
mod tests;
#[cfg(feature = "cudarc")]
pub(crate) mod wording;

use std::fmt;

#[cfg(feature = "cudarc")]
pub use copy::AROUND_CLEARING;
use device_repr_ptx::module::Module;
use flat::Flat;

/// Why a kernel has no checked copy. It ends a sentence such as "`k` cannot be checked, since …".
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Uncheckable(pub String);

impl Uncheckable {
    fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    fn too_large() -> Self {
        Self::new("it is too large, with all that it calls")
    }
}

impl From<device_repr_ptx::Error> for Uncheckable {
    fn from(error: device_repr_ptx::Error) -> Self {
        Self(format!("its PTX cannot be read: {error}"))
    }
}

impl fmt::Display for Uncheckable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A kernel whose every instruction can be bounded.
#[derive(Debug)]
pub(crate) struct Checkable {
    /// The size of each of the kernel's parameters. The driver reads that many bytes for it.
    pub parameter_sizes: Vec<usize>,
    flat: Flat,
}

/// What a copy is made for.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub pointers: &'a [Pointer],
    /// Whether the kernel may rightly use other memory too, as in an `unsafe` launch. An access to
    /// global memory is then checked only if its address is known to come from a pointer or a variable.
    pub allows_other_memory: bool,
    /// The most registers that a thread may use.
    pub max_registers: Option<u32>,
    /// Whether the loaded original has a variable of this name. If not, the copy has its own.
    pub has_variable: &'a dyn Fn(&str) -> bool,
}

/// A place among the kernel's parameters that holds a buffer's address, or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pointer {
    pub parameter: usize,
    /// A multiple of 8. The pointer's eight bytes lie within the parameter.
    pub offset: usize,
    pub is_writable: bool,
}

impl Pointer {
    /// Whether it is aligned, and fits in its parameter among those of these `sizes`.
    pub fn lies_within(&self, sizes: &[usize]) -> bool {
        self.offset.is_multiple_of(size_of::<u64>())
            && sizes.get(self.parameter).is_some_and(|&size| self.offset + size_of::<u64>() <= size)
    }
}

/// A module whose one kernel has the original's name and parameters, and then a *table* of `u64`s:
///
/// 1. the address of the record, in host memory that the device can write, zeroed and aligned to 8;
/// 2. for each of the [`Terms::pointers`], the bytes that it lends, which is 0 for null;
/// 3. for each of the [`variables`](Self::variables), its address in the loaded original;
/// 4. the value of each of the [`limits`](Self::limits).
#[derive(Debug)]
pub(crate) struct CheckedCopy {
    pub ptx: String,
    /// The name of each variable that the copy shares with the original, and the bytes that it uses.
    pub variables: Vec<(String, usize)>,
    pub limits: Vec<Limit>,
    /// The `u64`s in a record. The first is written last, and is never zero then.
    pub record_words: usize,
    key: record::Key,
}

/// The number of offsets at which `bytes` fit in what the pointer at this position lends. The host
/// works it out once, where each thread would take six instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limit {
    pub pointer: usize,
    bytes: u64,
}

impl Limit {
    #[inline]
    pub fn value(self, lent: u64) -> u64 {
        lent.saturating_sub(self.bytes - 1)
    }
}

/// What stopped a kernel.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stop {
    pub cause: Cause,
    pub thread: [u32; 3],
    pub block: [u32; 3],
    /// Such as `embedding.cu:4`, if the PTX has lines.
    pub line: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cause {
    /// An access of `bytes` at `offset` in a `region` of `size` bytes. If it lies within them, it is a
    /// write to what may only be read.
    Outside { region: Region, offset: i64, bytes: u64, size: u64, is_write: bool },
    /// An access whose address has no known origin, and is near nothing that the kernel may use.
    Stray { address: u64, bytes: u64, is_write: bool },
    /// An asynchronous copy whose address or size is not a multiple of `align`, or whose size is more
    /// than the instruction allows.
    Misaligned { align: u64 },
    /// A `switch` has jumped past the end of its table, which `__builtin_unreachable` allows.
    Jump { index: u32, targets: usize },
    /// `printf` or `assert` was given a string that is no literal.
    String,
}

/// Some memory that a kernel may use.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Region {
    /// What the pointer at this position among the [`Terms::pointers`] lends.
    Lent { pointer: usize, is_null: bool },
    /// A `__device__` or `__constant__` variable or a literal, by its name in the PTX.
    Variable(String),
    /// The thread's local variables.
    Local,
    /// The bytes of the kernel's parameter at this position.
    Parameter(usize),
}

impl Checkable {
    /// Reads the kernel whose name in the PTX is `symbol`, and all that it calls.
    pub fn read(module: &Module, symbol: &str) -> Result<Self, Uncheckable> {
        let kernel = module.function(symbol).filter(|function| function.is_kernel);
        let kernel = kernel.ok_or_else(|| Uncheckable::new("the PTX does not have it"))?;
        let flat = flat::flatten(module, kernel)?;
        Ok(Self { parameter_sizes: flat.parameters.iter().map(|&(size, _)| size).collect(), flat })
    }

    /// It fails if the table does not fit beside the parameters, or if the kernel is too large.
    pub fn copy(&self, terms: Terms) -> Result<CheckedCopy, Uncheckable> {
        if !terms.pointers.iter().all(|pointer| pointer.lies_within(&self.parameter_sizes)) {
            return Err(Uncheckable::new("a buffer is given where it has no room for a pointer"));
        }
        copy::write_copy(&self.flat, terms)
    }
}

impl CheckedCopy {
    /// What a `record` says whose first word is not zero. `None` if it makes no sense.
    pub fn stop(&self, record: &[u64]) -> Option<Stop> {
        self.key.read(record)
    }
}
