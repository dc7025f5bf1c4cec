//! Mistakes for which a real driver returns no error, and gives wrong data or crashes instead.

use std::fmt;

/// Something that touches memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    /// A kernel's name, or a word such as "copy" or "free".
    pub name: String,
    /// The [label](crate::Simulator::set_label) under which it was queued.
    pub label: Option<usize>,
}

/// A mistake that the simulator has seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Two operations touch the same bytes in no order, and at least one of them writes.
    Race(Operation, Operation),
    /// An operation is not ordered before the free of the memory that it touches.
    UseAfterFree { user: Operation, free: Operation },
    /// An operation touches memory that is not allocated, or that its device cannot reach.
    BadAddress { user: Operation, address: u64 },
    /// A graph is launched after the module of one of its kernels was unloaded.
    UnloadedKernel(Operation),
    /// A graph holds a copy of pageable memory, whose address it keeps for good.
    PageableCopyInGraph,
    /// The host wrote unified memory while kernels ran, on a device without concurrent access.
    UnifiedMemoryInUse { address: u64 },
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.label {
            Some(label) => write!(f, "`{}` of step {label}", self.name),
            None => write!(f, "`{}`", self.name),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Race(first, second) => write!(f, "{first} races with {second}"),
            Self::UseAfterFree { user, free } => write!(f, "{user} may come after {free}"),
            Self::BadAddress { user, address } => write!(f, "{user} cannot reach {address:#x}"),
            Self::UnloadedKernel(kernel) => {
                write!(f, "a graph runs {kernel}, whose module has been unloaded")
            }
            Self::PageableCopyInGraph => write!(f, "a graph keeps an address in pageable memory"),
            Self::UnifiedMemoryInUse { address } => {
                write!(f, "the host wrote the unified memory at {address:#x} while kernels ran")
            }
        }
    }
}
