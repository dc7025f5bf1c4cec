//! What a stopped thread leaves for the host, and what that means.

use super::copy::Area;
use super::{Cause, Region, Stop};
use crate::dry_run::lines::Line;

/// The positions of a record's words.
pub(super) mod word {
    /// The number of the [`Site`](super::Site), counted from 1.
    pub const SITE: usize = 0;
    /// The thread's three coordinates, and then its block's.
    pub const THREAD: usize = 1;
    /// An address, an offset in the frame or in a parameter, or an index.
    pub const VALUE: usize = 7;
    pub const BYTES: usize = 8;
    /// The first thread that stops sets this, and only it writes the rest.
    pub const TAKEN: usize = 9;
    /// The address and the size of each area in global memory.
    pub const AREAS: usize = 10;
}

/// An address of unknown origin is blamed on an area that is no further from it than this.
const NEAR: u64 = 1 << 16;

/// A place in the copy at which a thread can stop.
#[derive(Debug)]
pub(super) enum Site {
    /// One of the `parts` is in none of the `origins`, which is empty if they are not known.
    Accesses {
        origins: Vec<Area>,
        parts: Vec<Part>,
    },
    Jump {
        targets: usize,
        line: Line,
    },
    String {
        line: Line,
    },
}

/// One of the accesses that share a check.
#[derive(Debug)]
pub(super) struct Part {
    /// From the record's value.
    pub distance: i64,
    /// `None` if the record has the number. It may then be limited to `most`.
    pub bytes: Option<u64>,
    pub most: Option<u64>,
    pub align: u64,
    pub is_write: bool,
    pub line: Line,
}

/// All that it takes to read the records of one copy.
#[derive(Debug)]
pub(super) struct Key {
    pub sites: Vec<Site>,
    /// The areas that a record lists, in order.
    pub areas: Vec<Area>,
    /// The name of each variable.
    pub variables: Vec<String>,
    pub frame_size: u64,
    pub parameter_sizes: Vec<usize>,
    pub file: Option<String>,
}

impl Key {
    pub fn record_words(&self) -> usize {
        word::AREAS + 2 * self.areas.len()
    }

    pub fn read(&self, record: &[u64]) -> Option<Stop> {
        let record = record.get(..self.record_words())?;
        let (cause, line) = match *self.sites.get((record[word::SITE] as usize).checked_sub(1)?)? {
            Site::Jump { targets, line } => {
                (Cause::Jump { index: record[word::VALUE] as u32, targets }, line)
            }
            Site::String { line } => (Cause::String, line),
            Site::Accesses { ref origins, ref parts } => {
                let causes =
                    parts.iter().map(|part| (self.cause(origins, part, record), part.line));
                let is_outside = |(cause, _): &(Cause, Line)| match *cause {
                    Cause::Outside { offset, bytes, size, .. } => {
                        offset < 0 || offset as u64 + bytes > size
                    }
                    _ => true,
                };
                causes.clone().find(is_outside).or(causes.clone().next())?
            }
        };
        let coordinates = |start: usize| [0, 1, 2].map(|axis| record[start + axis] as u32);
        let (thread, block) = (coordinates(word::THREAD), coordinates(word::THREAD + 3));
        Some(Stop { cause, thread, block, line: line.source(self.file.as_deref()) })
    }

    fn cause(&self, origins: &[Area], part: &Part, record: &[u64]) -> Cause {
        let address = record[word::VALUE].wrapping_add(part.distance as u64);
        let (bytes, is_write) = (part.bytes.unwrap_or(record[word::BYTES]), part.is_write);
        let outside = |region, start: u64, size| Cause::Outside {
            region,
            offset: address.wrapping_sub(start) as i64,
            bytes,
            size,
            is_write,
        };
        match *origins {
            [Area::Frame] => return outside(Region::Local, 0, self.frame_size),
            [Area::Parameter(index)] => {
                return outside(Region::Parameter(index), 0, self.parameter_sizes[index] as u64);
            }
            _ => {}
        }
        if part.most.is_some_and(|most| bytes > most) {
            return Cause::Misaligned { align: part.align };
        }
        let recorded = self.areas.iter().zip(record[word::AREAS..].chunks(2));
        let candidates = recorded.filter(|(area, _)| origins.is_empty() || origins.contains(area));
        let distance = |start: u64, size: u64| match address.wrapping_sub(start) {
            offset if offset < size => 0,
            offset => (offset - size).min(offset.wrapping_neg()).saturating_add(1),
        };
        let nearest = candidates
            .map(|(&area, words)| (distance(words[0], words[1]), area, words[0], words[1]))
            .min();
        let only_global = !origins.is_empty() && origins.iter().all(|it| self.areas.contains(it));
        match nearest.filter(|&(distance, ..)| only_global || distance <= NEAR) {
            Some((0, _, start, size))
                if address - start + bytes <= size
                    && !(address | bytes).is_multiple_of(part.align)
                    && part.bytes.is_none() =>
            {
                Cause::Misaligned { align: part.align }
            }
            Some((_, Area::Lent(pointer), start, size)) => {
                outside(Region::Lent { pointer, is_null: start == 0 }, start, size)
            }
            Some((_, Area::Variable(index), start, size)) => {
                outside(Region::Variable(self.variables[index].clone()), start, size)
            }
            _ => Cause::Stray { address, bytes, is_write },
        }
    }
}
