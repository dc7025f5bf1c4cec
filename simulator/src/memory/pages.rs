//! Bytes that the program under test may also reach by their address, as it does pinned memory. So no
//! reference to them is ever made.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::Offsets;
use crate::lanes::{Lanes, Row, WARP};

/// They begin as zeros, and those that nothing touches take none of the host's memory.
pub struct Pages {
    allocated: NonNull<u8>,
    layout: Layout,
    /// Within the allocation, and at least `len` bytes before its end.
    start: NonNull<u8>,
    len: usize,
    /// Whether the program may still use their address. Then a drop leaks them, as when a panic
    /// unwinds a kernel that has borrowed them.
    pub is_lent: bool,
}

// SAFETY: the pages belong to this value, and nothing ties them to a thread.
unsafe impl Send for Pages {}

impl Pages {
    pub fn new(len: usize) -> Self {
        Self::aligned(len, 1)
    }

    /// Asked for a large alignment, the allocator would write the zeros itself. So this takes spare
    /// bytes, which also keep the address after the end out of any other allocation.
    pub fn aligned(len: usize, align: usize) -> Self {
        let layout = Layout::array::<u8>(len.saturating_add(align.max(1)));
        let layout = layout.expect("the size fits the address space");
        // SAFETY: the layout has a spare byte, so its size is never 0.
        let allocated = unsafe { alloc::alloc_zeroed(layout) };
        let allocated =
            NonNull::new(allocated).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: this skips fewer than the `align` spare bytes.
        let start = unsafe { allocated.add(allocated.addr().get().wrapping_neg() % align) };
        Self { allocated, layout, start, len, is_lent: false }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn address(&self) -> u64 {
        self.start.as_ptr().expose_provenance() as u64
    }

    /// The start of `len` bytes that lie within the pages.
    #[inline(always)]
    fn range(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(len <= self.len && offset <= self.len - len);
        self.start.as_ptr().wrapping_add(offset)
    }

    #[inline(always)]
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        let from = self.range(offset, bytes.len());
        // SAFETY: `range` has checked the source, it began as zeros, and overlap is allowed. The
        // program leaves lent pages alone while its queued work uses them, as a device requires.
        unsafe { bytes.as_mut_ptr().copy_from(from, bytes.len()) };
    }

    #[inline(always)]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        // SAFETY: `range` has checked the target, and `copy_from` allows any overlap.
        unsafe { self.range(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub fn fill(&mut self, offset: usize, len: usize, byte: u8) {
        // SAFETY: `range` has checked the target.
        unsafe { self.range(offset, len).write_bytes(byte, len) };
    }

    /// Up to 8 bytes, as a little-endian number.
    #[inline(always)]
    pub fn number(&self, offset: usize, len: usize) -> u64 {
        match len {
            4 => self.number_of::<4>(offset),
            8 => self.number_of::<8>(offset),
            2 => self.number_of::<2>(offset),
            1 => self.number_of::<1>(offset),
            _ => (0..len).map(|at| self.number_of::<1>(offset + at) << (8 * at)).sum(),
        }
    }

    #[inline(always)]
    fn number_of<const LEN: usize>(&self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read(offset, &mut bytes[..LEN]);
        u64::from_le_bytes(bytes)
    }

    /// Sets `lanes` of `numbers`, each from `start` bytes past its offset.
    pub fn gather(
        &self,
        offsets: &Offsets,
        start: usize,
        len: usize,
        lanes: Lanes,
        numbers: &mut Row,
    ) {
        match len {
            1 => self.gather_of::<1>(offsets, start, lanes, numbers),
            2 => self.gather_of::<2>(offsets, start, lanes, numbers),
            4 => self.gather_of::<4>(offsets, start, lanes, numbers),
            _ => self.gather_of::<8>(offsets, start, lanes, numbers),
        }
    }

    #[inline(always)]
    fn gather_of<const LEN: usize>(
        &self,
        offsets: &Offsets,
        start: usize,
        lanes: Lanes,
        numbers: &mut Row,
    ) {
        match offsets.step {
            Some(0) => numbers.fill(self.number_of::<LEN>(offsets[0] + start)),
            Some(step) if step == LEN => {
                let mut elements = [[0; LEN]; WARP];
                self.read(offsets[0] + start, elements.as_flattened_mut());
                for (number, element) in numbers.iter_mut().zip(elements) {
                    let mut bytes = [0; 8];
                    bytes[..LEN].copy_from_slice(&element);
                    *number = u64::from_le_bytes(bytes);
                }
            }
            _ => lanes.each(
                #[inline(always)]
                |lane| numbers[lane] = self.number_of::<LEN>(offsets[lane] + start),
            ),
        }
    }

    /// The reverse of [`gather`](Self::gather). Where lanes have one offset, the last one's number stays.
    pub fn scatter(
        &mut self,
        offsets: &Offsets,
        start: usize,
        len: usize,
        lanes: Lanes,
        numbers: &Row,
    ) {
        match len {
            1 => self.scatter_of::<1>(offsets, start, lanes, numbers),
            2 => self.scatter_of::<2>(offsets, start, lanes, numbers),
            4 => self.scatter_of::<4>(offsets, start, lanes, numbers),
            _ => self.scatter_of::<8>(offsets, start, lanes, numbers),
        }
    }

    #[inline(always)]
    fn scatter_of<const LEN: usize>(
        &mut self,
        offsets: &Offsets,
        start: usize,
        lanes: Lanes,
        numbers: &Row,
    ) {
        lanes.each(
            #[inline(always)]
            |lane| self.write(offsets[lane] + start, &numbers[lane].to_le_bytes()[..LEN]),
        );
    }

    #[inline(always)]
    pub fn set_number(&mut self, offset: usize, len: usize, number: u64) {
        let bytes = number.to_le_bytes();
        match len {
            4 => self.write(offset, &bytes[..4]),
            8 => self.write(offset, &bytes),
            _ => self.write(offset, &bytes[..len]),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.is_lent {
            return;
        }
        // SAFETY: `aligned` made this allocation, with this layout, and the program is done with it.
        unsafe { alloc::dealloc(self.allocated.as_ptr(), self.layout) };
    }
}
