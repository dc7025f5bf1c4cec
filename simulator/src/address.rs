//! Where each state space lies among the generic addresses. Global and constant memory are allocations,
//! whose addresses are the same in either form.

use device_repr_ptx::Space;

/// The generic address of shared address 0. It is so far inside its window that no index leaves that.
pub const SHARED: u64 = 1 << 56 | 1 << 40;
/// The same for local memory, which holds parameters too.
pub const LOCAL: u64 = 2 << 56 | 1 << 40;
/// The address of a module's first function. The others follow, one byte apart.
pub const FUNCTIONS: u64 = 3 << 56;

/// The shared addresses that a block has. The first stretch of this size is the thread's own block, and
/// the others are the cluster's blocks, by rank.
pub const BLOCK_SPAN: u64 = 1 << 24;

/// The local addresses that a frame has. Frame 0 is the kernel's parameters, and frame 1 its variables.
pub const FRAME_SPAN: u64 = 1 << 21;

/// The local address of a frame's first byte.
pub const fn frame(depth: usize) -> u64 {
    depth as u64 * FRAME_SPAN + FRAME_SPAN / 2
}

/// The window in which `space` lies, unless its addresses are generic ones already.
#[inline(always)]
pub fn window(space: Space) -> Option<u64> {
    match space {
        Space::Shared | Space::Cluster => Some(SHARED),
        Space::Local | Space::Parameter => Some(LOCAL),
        _ => None,
    }
}

#[inline(always)]
pub fn is_in(window: u64, address: u64) -> bool {
    address >> 56 == window >> 56
}

/// The generic form of `address`. Addresses within a window have 32 bits.
#[inline(always)]
pub fn generic(window: u64, address: u64) -> u64 {
    window + u64::from(address as u32)
}

/// The rank of the block that a shared address names, or `None` for the thread's own.
pub fn rank(address: u64) -> Option<u64> {
    (u64::from(address as u32) / BLOCK_SPAN).checked_sub(1)
}

/// The same place as `address` in the block of `rank`, in the same form.
pub fn in_block(address: u64, rank: u64) -> u64 {
    let rank_bits = u64::from(u32::MAX) & !(BLOCK_SPAN - 1);
    (address & !rank_bits) + (rank.min(254) + 1) * BLOCK_SPAN
}
