//! The memory that a kernel has beside its arguments.
//!
//! A `__shared__`, `__device__` or `__constant__` variable is held to its own size, whatever lies
//! beside it, and the dynamic shared memory to `shared_mem_bytes`. A kernel's only shared variable
//! may use both, since nvcc makes a static array of an `extern` one that is given a size.
//!
//! An `extern` variable of another file is not checked. PTX shows a function's local arrays only as
//! one frame, so an access from one into the next is not found.

use device_repr_ptx::Space;

use crate::check::geometry::Geometry;

/// A variable in shared, global or constant memory, or a function's frame in local memory.
#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub name: String,
    pub space: Space,
    /// `None` for the dynamic shared memory.
    pub size: Option<usize>,
    pub align: usize,
    /// Where a frame begins on the stack. For any other variable it is 0.
    pub start: u64,
    /// The PTX of its first value, if that may be the text of an `assert`.
    pub initialiser: Option<String>,
    /// Whether its accesses are the same in all launches whose blocks have the same size.
    pub follows_only_the_block: bool,
}

impl Variable {
    /// The bytes that a kernel may use from its start, where the kernel has `all` these variables.
    pub fn room(&self, all: &[Self], geometry: &Geometry) -> i64 {
        // nvcc makes a static array of `extern __shared__ float tile[1]`. If the kernel has no other
        // shared variable, the dynamic memory comes right after it.
        let is_only_shared = || {
            let mut shared = all.iter().filter(|other| other.space == Space::Shared);
            self.space == Space::Shared && shared.nth(1).is_none()
        };
        let dynamic = i64::from(geometry.dynamic_shared);
        match self.size {
            Some(size) if dynamic > 0 && is_only_shared() => size as i64 + dynamic,
            Some(size) => size as i64,
            None => dynamic,
        }
    }

    /// Whether the `size` bytes at `offset` lie within it in every launch.
    pub fn always_holds(&self, offset: i64, size: u64) -> bool {
        offset >= 0 && (offset as u64).saturating_add(size) <= self.size.unwrap_or(0) as u64
    }

    /// The offset from its start of an address in its window.
    pub fn offset_of(&self, address: u64) -> i64 {
        // A shared address has 32 bits.
        let address = if self.space == Space::Shared { address as i32 as u64 } else { address };
        address.wrapping_sub(self.start) as i64
    }

    /// Whether an access at `offset` certainly lacks the alignment `align`. Of the variable's own
    /// address, only its declared alignment is known.
    pub fn misaligns(&self, offset: i64, align: u64) -> bool {
        offset as u64 & (align.min(self.align as u64) - 1) != 0
    }
}
