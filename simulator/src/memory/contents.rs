//! Some memory's bytes, and which of their bits have been written.

use super::Offsets;
use super::pages::Pages;
use crate::lanes::{Lanes, Row, WARP};

/// What memory seems to hold before anything writes it. As an `f32` it is -431602080.
pub const UNWRITTEN: u8 = 0xcd;

/// What the driver aligns the host's memory to.
const HOST_ALIGN: usize = 4096;

pub struct Contents {
    pub bytes: Pages,
    /// A bit is set where the same bit of `bytes` holds a value. `None` if all do.
    written: Option<Pages>,
}

/// Bytes on their way from one place to another.
pub struct Copied {
    pub bytes: Vec<u8>,
    written: Option<Vec<u8>>,
}

/// The low `len` bytes of a number.
#[inline(always)]
pub fn low_bytes(len: usize) -> u64 {
    !u64::MAX.unbounded_shl(8 * len as u32)
}

impl Contents {
    pub fn unwritten(len: usize) -> Self {
        Self { bytes: Pages::new(len), written: Some(Pages::new(len)) }
    }

    pub fn zeroed(len: usize) -> Self {
        Self { bytes: Pages::new(len), written: None }
    }

    /// Memory that the host writes unseen, and that so counts as written from the start.
    pub fn of_host(len: usize) -> Self {
        let mut contents = Self { bytes: Pages::aligned(len, HOST_ALIGN), written: None };
        contents.fill(0, len, UNWRITTEN);
        contents.bytes.is_lent = true;
        contents
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Those of `lanes` whose number, which is `start` bytes past its offset, is not wholly written.
    #[inline(always)]
    pub fn unwritten_in(&self, offsets: &Offsets, start: usize, len: usize, lanes: Lanes) -> Lanes {
        let Some(written) = &self.written else { return Lanes::NONE };
        let mut bits = [low_bytes(len); WARP];
        written.gather(offsets, start, len, lanes, &mut bits);
        if bits.iter().fold(u64::MAX, |all, bits| all & bits) == low_bytes(len) {
            return Lanes::NONE;
        }
        lanes.those(|lane| bits[lane] != low_bytes(len))
    }

    /// The bits of the number at `offset` that have not been written.
    #[inline(always)]
    pub fn unwritten_bits(&self, offset: usize, len: usize) -> u64 {
        self.written.as_ref().map_or(0, |written| written.number(offset, len) ^ low_bytes(len))
    }

    /// Stores up to 8 bytes, of which the bits in `unwritten` hold no value.
    #[inline(always)]
    pub fn store(&mut self, offset: usize, len: usize, number: u64, unwritten: u64) {
        self.bytes.set_number(offset, len, number);
        if unwritten != 0 || self.written.is_some() {
            self.written_mut().set_number(offset, len, !unwritten);
        }
    }

    /// Stores each lane's number, `start` bytes past its offset.
    pub fn scatter(
        &mut self,
        offsets: &Offsets,
        start: usize,
        len: usize,
        lanes: Lanes,
        numbers: &Row,
    ) {
        self.bytes.scatter(offsets, start, len, lanes, numbers);
        if let Some(written) = &mut self.written {
            written.scatter(offsets, start, len, lanes, &[u64::MAX; WARP]);
        }
    }

    pub fn read(&self, offset: usize, len: usize) -> Copied {
        let copy = |pages: &Pages| {
            let mut bytes = vec![0; len];
            pages.read(offset, &mut bytes);
            bytes
        };
        let mut copied =
            Copied { bytes: copy(&self.bytes), written: self.written.as_ref().map(copy) };
        copied.written.take_if(|written| written.iter().all(|&bits| bits == u8::MAX));
        for (byte, bits) in copied.bytes.iter_mut().zip(copied.written.iter().flatten()) {
            *byte = *byte & bits | UNWRITTEN & !bits;
        }
        copied
    }

    pub fn paste(&mut self, offset: usize, copied: &Copied) {
        self.write(offset, &copied.bytes);
        if let Some(written) = &copied.written {
            self.written_mut().write(offset, written);
        }
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes.write(offset, bytes);
        self.mark_written(offset, bytes.len());
    }

    pub fn fill(&mut self, offset: usize, len: usize, byte: u8) {
        self.bytes.fill(offset, len, byte);
        self.mark_written(offset, len);
    }

    /// Makes the bytes count as never written.
    pub fn forget(&mut self, offset: usize, len: usize) {
        self.written_mut().fill(offset, len, 0);
    }

    fn mark_written(&mut self, offset: usize, len: usize) {
        if len == self.len() {
            self.written = None;
        } else if let Some(written) = &mut self.written {
            written.fill(offset, len, u8::MAX);
        }
    }

    #[inline(always)]
    fn written_mut(&mut self) -> &mut Pages {
        let len = self.len();
        self.written.get_or_insert_with(|| {
            let mut written = Pages::new(len);
            written.fill(0, len, u8::MAX);
            written
        })
    }
}
