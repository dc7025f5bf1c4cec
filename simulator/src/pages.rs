//! The bytes behind an allocation.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// What memory holds before anything writes it. As an `f32` it is -431602080.
pub const UNWRITTEN: u8 = 0xcd;

/// Host memory that the program under test may also reach by its address, so that no reference to
/// it can be held here.
pub struct Pages {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the pages belong to this value, and nothing ties them to a thread.
unsafe impl Send for Pages {}

impl Pages {
    pub fn new(len: usize) -> Self {
        // SAFETY: the layout has a spare byte, so its size is never 0.
        let start = unsafe { alloc::alloc(Self::layout(len)) };
        let mut pages = Self { start: NonNull::new(start).expect("the host has the memory"), len };
        pages.erase();
        pages
    }

    /// One spare byte keeps the address after the end out of any other allocation.
    fn layout(len: usize) -> Layout {
        Layout::from_size_align(len + 1, 4096).expect("the size fits the address space")
    }

    pub fn address(&self) -> u64 {
        self.start.as_ptr().expose_provenance() as u64
    }

    pub fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        assert!(offset + len <= self.len);
        // SAFETY: the range is within the pages, all of which `new` has initialised.
        unsafe { std::slice::from_raw_parts(self.start.add(offset).as_ptr(), len) }.to_vec()
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.len);
        // SAFETY: the assertion keeps the range within the pages, and `copy_from` allows any overlap.
        unsafe { self.start.add(offset).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub fn erase(&mut self) {
        // SAFETY: the pages are `len` bytes long.
        unsafe { self.start.write_bytes(UNWRITTEN, self.len) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the pages with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), Self::layout(self.len)) };
    }
}
