//! The code that a thread runs when a check fails: it fills in the record, and ends the kernel.

use std::ops::Range;

use device_repr_ptx::memory::Extent;
use device_repr_ptx::program::Opcode;

use super::access::Access;
use super::kernel::Kernel;
use super::memory::{Area, Bytes, table_word};
use crate::bounds::code::{Code, Label, Reg, address_text, emit};
use crate::bounds::record::{Part, Site, word};
use crate::dry_run::lines::Line;

pub(super) struct Stops {
    pub sites: Vec<Site>,
    /// The code that all sites share, and the registers in which they tell it their number, an
    /// address or an offset, and a count of bytes.
    shared: Label,
    site: Reg,
    value: Reg,
    bytes: Reg,
    /// Where a thread goes that leaves the record to another.
    pub end: Label,
}

impl Stops {
    pub fn new(code: &mut Code) -> Self {
        let (site, value, bytes) = (code.register(32), code.register(64), code.register(64));
        Self { sites: Vec::new(), shared: code.label(), site, value, bytes, end: code.label() }
    }

    /// Where to jump if any of these accesses fails, each at its distance from `address`.
    pub fn at_access(
        &mut self,
        kernel: &Kernel,
        code: &mut Code,
        accesses: &[(&Access, i64)],
        address: Reg,
        bytes: Bytes,
    ) -> Label {
        let part = |&(access, distance): &(&Access, i64)| {
            let (bytes, most) = match access.extent {
                Extent::Bytes(bytes) => (Some(bytes), None),
                Extent::Limited { most, .. } => (None, Some(most)),
                _ => (None, None),
            };
            let (is_write, align, line) = (access.is_write, access.align, kernel.line(access.at));
            Part { distance, bytes, most, align, is_write, line }
        };
        self.at_parts(
            kernel,
            code,
            accesses[0].0,
            accesses.iter().map(part).collect(),
            (address, bytes),
        )
    }

    /// Where to jump if these `bytes` of the load at `address` are outside.
    pub fn at_part(
        &mut self,
        kernel: &Kernel,
        code: &mut Code,
        load: &Access,
        address: Reg,
        bytes: Range<usize>,
    ) -> Label {
        let (distance, bytes, line) =
            (bytes.start as i64, Some(bytes.len() as u64), kernel.line(load.at));
        let part = Part { distance, bytes, most: None, align: 1, is_write: false, line };
        self.at_parts(kernel, code, load, vec![part], (address, Bytes::Fixed(0)))
    }

    fn at_parts(
        &mut self,
        kernel: &Kernel,
        code: &mut Code,
        first: &Access,
        parts: Vec<Part>,
        (address, bytes): (Reg, Bytes),
    ) -> Label {
        self.add(code, Site::Accesses { origins: first.origins.clone(), parts }, |code| {
            let value = match first.origins[..] {
                // Only the device knows where these are.
                [area @ (Area::Frame | Area::Parameter(_))] => {
                    kernel.memory.offset_in(code, area, address, first.space)
                }
                _ => address,
            };
            (Some(value), if let Bytes::Held(bytes) = bytes { Some(bytes) } else { None })
        })
    }

    pub fn at_jump(&mut self, code: &mut Code, line: Line, index: Reg, targets: usize) -> Label {
        self.add(code, Site::Jump { targets, line }, |code| {
            (Some(code.compute(64, "cvt.u64.u32", &[&index])), None)
        })
    }

    pub fn at_string(&mut self, code: &mut Code, line: Line) -> Label {
        self.add(code, Site::String { line }, |_| (None, None))
    }

    fn add(
        &mut self,
        code: &mut Code,
        site: Site,
        values: impl FnOnce(&mut Code) -> (Option<Reg>, Option<Reg>),
    ) -> Label {
        self.sites.push(site);
        let interrupted = code.set_aside();
        let label = code.here();
        let (value, bytes) = values(code);
        emit!(code, "mov.b32 {}, {}", self.site, self.sites.len());
        for (to, from) in [(self.value, value), (self.bytes, bytes)] {
            emit!(
                code,
                "mov.b64 {to}, {}",
                from.map_or_else(|| "0".to_owned(), |it| it.to_string())
            );
        }
        emit!(code, "bra {}", self.shared);
        code.resume(interrupted);
        label
    }

    /// Adds the code that all sites share. The first thread that comes writes the record and traps.
    /// The others must not trap before it has.
    pub fn finish(&self, kernel: &Kernel, code: &mut Code) {
        if self.sites.is_empty() {
            return;
        }
        let has_wgmma = kernel.program.instructions.iter().any(|it| it.opcode == Opcode::Wgmma);
        let interrupted = code.set_aside();
        code.place(self.shared);
        let (record, end) = (table_word(code, 0), self.end);
        let place = |word: usize| address_text(record, 8 * word as i64);
        let before = code.compute(32, "atom.global.exch.b32", &[&place(word::TAKEN), &1]);
        let is_late = code.compute(1, "setp.ne.b32", &[&before, &0]);
        emit!(code, "@{is_late} bra {end}");
        let store = |code: &mut Code, word: usize, value: Reg| {
            emit!(code, "st.volatile.global.b{} {}, {value}", value.bits(), place(word));
        };
        let names = ["%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z"];
        for (word, name) in (word::THREAD..).zip(names) {
            let value = code.hold(32, name);
            store(code, word, value);
        }
        store(code, word::VALUE, self.value);
        store(code, word::BYTES, self.bytes);
        for (word, area) in (word::AREAS..).step_by(2).zip(kernel.memory.recorded_areas()) {
            let (start, size) =
                (kernel.memory.load_start(code, area), code.hold(64, kernel.memory.size(area)));
            store(code, word, start);
            store(code, word + 1, size);
        }
        emit!(code, "membar.sys");
        store(code, word::SITE, self.site);
        emit!(code, "membar.sys");
        if has_wgmma {
            // If ptxas sees a way out of the kernel, it runs each `wgmma` only after the last has ended.
            // A write to null ends the kernel too, and no thread leaves this loop.
            let null = code.hold(64, 0);
            emit!(code, "st.volatile.global.b32 [{null}], 0");
            code.place(end);
            emit!(code, "bra {end}");
        } else {
            emit!(code, "trap");
            code.place(end);
            emit!(code, "exit");
        }
        code.resume(interrupted);
    }
}
