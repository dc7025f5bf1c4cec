//! Runs a few threads of a launch on the host, to find accesses outside its buffers.
//!
//! A value is known or unknown. An access counts only if its address is known and the thread
//! certainly reaches it, so every finding has a real thread that makes a real access. `machine`
//! says what is certain, and `search` which threads run.
//!
//! A caller goes through four steps, of which only the last asks anything of a driver:
//!
//! 1. [`Bodies::of`] keeps a module's PTX. [`Bodies::body`] reads one kernel, once.
//! 2. A [`Launch`] describes the geometry, the arguments and the buffers among them.
//! 3. [`Trace::new`] runs some of the launch's threads. That is the costly part, so keep the
//!    [`Trace`] for as long as [`Trace::holds_for`] the launches that follow.
//! 4. [`Trace::findings`] compares what the threads did with the buffers' lengths, and asks a
//!    [`Memory`] about raw addresses. [`Trace::notes`] says what was left unchecked.
//!
//! [`DryRun`] does all four for a test that has no GPU.
//!
//! Inside, three passes make a `program` of what `device_repr_ptx` has read: `inline`, `narrow` and
//! `prune`. `search` chooses threads for the `machine` to run, `usage` keeps their extreme
//! accesses, and `verdict` judges those. `causes` finds out what a finding's help should name. After
//! a kernel's first launch, a `proof` can spare the search.
//!
//! | Term | Meaning |
//! |---|---|
//! | access | One read or write of memory. |
//! | place | A position in the kernel's parameters: which one, and the byte in it. |
//! | origin | What an address is derived from: the argument at some place, or a variable. |
//! | raw address | An argument that is an address and not a buffer, so that its length is not known. |
//! | witness | One access that one thread certainly makes. Every finding has one. |
//! | trace | The extreme witnesses of each origin, and the arguments that they depend on. |
//! | region | The instructions between a branch and the point where its two arms meet again. |
//!
//! # An example
//!
//! Take `if (i < n) out[i] = gain * in[i]` with 4 blocks of 256 threads, `n = 1000`, and an `out`
//! of only 900 floats. The passes drop `gain`, the loaded value and the product, since no address
//! and no branch depends on them. That leaves:
//!
//! ```text
//! i = block.x * block_size.x + thread.x
//! if i >= n, end
//! read  4 bytes at in  + 4 * i
//! write 4 bytes at out + 4 * i
//! ```
//!
//! The search finds that the reach grows with the block. In the last block, bisection ends at
//! thread 231, whose write ends at byte 4,000. Only the verdict looks at the length, 3,600 bytes.
//!
//! The trace depends on the geometry, on `n` and on the pointers' alignment, so a later launch with
//! another `gain` or other buffers runs no thread. With another `n`, a proof runs the program once
//! with `i` as the range from 0 to 1,023, which the guard narrows. A proof never makes a finding:
//! where it fails, the search and the verdict decide.
//!
//! [`Bodies::of`]: body::Bodies::of
//! [`Bodies::body`]: body::Bodies::body
//! [`Launch`]: launch::Launch
//! [`Trace::new`]: trace::Trace::new
//! [`Trace`]: trace::Trace
//! [`Trace::holds_for`]: trace::Trace::holds_for
//! [`Trace::findings`]: trace::Trace::findings
//! [`Trace::notes`]: trace::Trace::notes
//! [`Memory`]: verdict::Memory
//! [`DryRun`]: offline::DryRun

// Only a launch on a device reuses a trace or asks a driver.
#![cfg_attr(not(feature = "cudarc"), allow(dead_code))]

pub(crate) mod body;
mod causes;
mod counted_loop;
mod inline;
mod input;
pub(crate) mod launch;
pub(crate) mod lines;
mod machine;
mod narrow;
mod notes;
pub(crate) mod offline;
mod program;
mod proof;
mod prune;
mod search;
#[cfg(test)]
mod tests;
mod thread;
pub(crate) mod trace;
mod usage;
mod variable;
pub(crate) mod verdict;
pub(crate) mod wide_loads;
pub(crate) mod wording;
