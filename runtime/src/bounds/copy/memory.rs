//! The stretches of memory that a copy may use, and the comparison of an address with one of them.

use std::cell::RefCell;
use std::fmt::Display;

use device_repr_ptx::Space;

use crate::bounds::code::{Code, Label, Listed, Reg, address_text, emit};
use crate::bounds::flat::{FRAME, Flat, parameter_name};
use crate::bounds::{Limit, Pointer, Terms};

/// The copy's last parameter.
pub(super) const TABLE: &str = "$table";
/// An array in the copy: for each variable that is only in the table, the bytes that may be read and
/// those that may be written.
const SIZES: &str = "$sizes";
/// The most limits that the table has. The threads work out any others.
const MOST_LIMITS: usize = 32;
/// With more bytes of parameters than this, it has none, so that they never take the last room.
const ROOM_FOR_LIMITS: usize = 3072;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::bounds) enum Area {
    /// What the pointer at this position lends.
    Lent(usize),
    /// The variable at this position among [`Flat::variables`].
    Variable(usize),
    /// The words in which the driver keeps the barrier of a cooperative grid.
    GridBarrier,
    Frame,
    Parameter(usize),
    Shared,
}

impl Area {
    /// The space in which the copy accesses it.
    pub fn space(self) -> Space {
        match self {
            Self::Lent(_) | Self::Variable(_) | Self::GridBarrier => Space::Global,
            Self::Frame => Space::Local,
            Self::Parameter(_) => Space::Parameter,
            Self::Shared => Space::Shared,
        }
    }
}

/// How many bytes an access takes.
#[derive(Clone, Copy)]
pub(super) enum Bytes {
    Fixed(u64),
    /// A 64-bit register holds the number, which is below 2^63 and may be zero.
    Held(Reg),
}

/// Which areas a kernel may need, beside the buffers and the variables that it names.
#[derive(Clone, Copy)]
pub(super) struct Uses {
    /// The frame's size.
    pub frame: Option<usize>,
    pub grid_barrier: bool,
    /// Whether it may be given a pointer to a variable that it does not name.
    pub other_variables: bool,
}

pub(super) struct Memory<'k> {
    flat: &'k Flat,
    pointers: &'k [Pointer],
    /// The address and the size that each pointer lends.
    lent: Vec<(Reg, Reg)>,
    /// By variable: its address, if the kernel names it.
    named: Vec<Option<Reg>>,
    /// The variables whose addresses are in the table. The first `named_in_table` are named.
    pub in_table: Vec<usize>,
    named_in_table: usize,
    /// The variables that the original lacks, so that the copy has its own.
    own: Vec<usize>,
    frame: Option<(Reg, usize)>,
    grid_barrier: Option<(Reg, Reg)>,
    /// Those that the comparisons so far have asked for.
    pub limits: RefCell<Vec<Limit>>,
}

impl<'k> Memory<'k> {
    /// Adds the code that finds each area.
    pub fn new(flat: &'k Flat, terms: Terms<'k>, uses: Uses, code: &mut Code) -> Self {
        let mut lent = Vec::new();
        for (index, pointer) in terms.pointers.iter().enumerate() {
            lent.push((load_pointer(code, flat, pointer), table_word(code, 1 + index)));
        }
        let (mut named, mut in_table, mut own) = (Vec::new(), Vec::new(), Vec::new());
        for (index, variable) in flat.variables.iter().enumerate() {
            named.push(variable.is_named.then(|| {
                if (terms.has_variable)(&variable.symbol) {
                    in_table.push(index);
                    table_word(code, lent.len() + in_table.len())
                } else {
                    own.push(index);
                    code.hold(64, &variable.name)
                }
            }));
        }
        let named_in_table = in_table.len();
        if uses.other_variables {
            let others = flat.variables.iter().enumerate().filter(|(_, it)| !it.is_named);
            let others = others.filter(|(_, it)| (terms.has_variable)(&it.symbol));
            in_table.extend(others.map(|(index, _)| index));
        }
        let frame = uses.frame.map(|size| {
            // So ptxas keeps the frame in memory. In registers, a local that was never written could
            // have one value in a check and another after it.
            let start = code.hold(64, FRAME);
            (disguised(code, start), size)
        });
        let grid_barrier = uses.grid_barrier.then(|| {
            let (low, high) = (code.hold(32, "%envreg2"), code.hold(32, "%envreg1"));
            let address = code.hold(64, format_args!("{{{low}, {high}}}"));
            let is_cooperative = code.compute(1, "setp.ne.b64", &[&address, &0]);
            (address, code.compute(64, "selp.b64", &[&8, &0, &is_cooperative]))
        });
        let (pointers, limits) = (terms.pointers, RefCell::default());
        Self {
            flat,
            pointers,
            lent,
            named,
            in_table,
            named_in_table,
            own,
            frame,
            grid_barrier,
            limits,
        }
    }

    pub fn table_size(&self) -> usize {
        8 * (self.first_limit_word() + self.limits.borrow().len())
    }

    /// The frame, and every area in global memory whose address is at hand.
    pub fn areas_at_hand(&self) -> impl Iterator<Item = Area> {
        let named = self.in_table[..self.named_in_table].iter().chain(&self.own);
        let lent = (0..self.lent.len()).map(Area::Lent);
        lent.chain(named.map(|&index| Area::Variable(index)))
            .chain(self.grid_barrier.map(|_| Area::GridBarrier))
            .chain(self.frame.map(|_| Area::Frame))
    }

    /// The variables whose addresses the copy can get.
    pub fn variables_in_reach(&self) -> impl Iterator<Item = Area> {
        self.in_table.iter().chain(&self.own).map(|&index| Area::Variable(index))
    }

    /// The areas whose places a record lists.
    pub fn recorded_areas(&self) -> impl Iterator<Item = Area> {
        (0..self.lent.len()).map(Area::Lent).chain(self.variables_in_reach())
    }

    pub fn is_writable(&self, area: Area) -> bool {
        match area {
            Area::Lent(index) => self.pointers[index].is_writable,
            Area::Variable(index) => !self.flat.variables[index].is_const,
            Area::Parameter(_) => false,
            Area::GridBarrier | Area::Frame | Area::Shared => true,
        }
    }

    /// Its size, if every launch has the same.
    pub fn fixed_size(&self, area: Area) -> Option<u64> {
        let size = match area {
            Area::Variable(index) => self.flat.variables[index].size,
            Area::Frame => self.frame.map_or(0, |(_, size)| size),
            Area::Parameter(index) => self.flat.parameters[index].0,
            Area::Lent(_) | Area::GridBarrier | Area::Shared => return None,
        };
        Some(size as u64)
    }

    /// What stands for its size.
    pub fn size(&self, area: Area) -> String {
        match (area, self.grid_barrier) {
            (Area::Lent(index), _) => self.lent[index].1.to_string(),
            (Area::GridBarrier, Some((_, size))) => size.to_string(),
            _ => self.fixed_size(area).unwrap_or(0).to_string(),
        }
    }

    /// What stands for the first address of an area that is at hand, in its own space.
    pub fn start(&self, area: Area) -> String {
        let register = match area {
            Area::Lent(index) => Some(self.lent[index].0),
            Area::Variable(index) => self.named[index],
            Area::GridBarrier => self.grid_barrier.map(|(address, _)| address),
            Area::Frame => self.frame.map(|(address, _)| address),
            Area::Parameter(index) => return parameter_name(index),
            Area::Shared => None,
        };
        // A kernel without local variables has a frame of no bytes.
        register.map_or_else(|| "0".to_owned(), |register| register.to_string())
    }

    /// A register with its first address, also of a variable that is only in the table.
    pub fn load_start(&self, code: &mut Code, area: Area) -> Reg {
        match self.other_variables().iter().position(|&index| area == Area::Variable(index)) {
            Some(position) => table_word(code, self.first_other_word() + position),
            None => code.hold(64, self.start(area)),
        }
    }

    /// How far `address`, which is one of `space`, lies from the start of `area`. It wraps.
    pub fn offset_in(&self, code: &mut Code, area: Area, address: Reg, space: Space) -> Reg {
        let start = self.load_start(code, area);
        let start = match (space, area) {
            (Space::Generic, Area::Frame) => code.compute(64, "cvta.local.u64", &[&start]),
            (Space::Generic, Area::Parameter(_)) => code.compute(64, "cvta.param.u64", &[&start]),
            _ => start,
        };
        code.compute(64, "sub.s64", &[&address, &start])
    }

    /// `address`, which has this `offset` in `area`, as an address of the area's own space.
    pub fn own_address(&self, code: &mut Code, area: Area, address: Reg, offset: Reg) -> Reg {
        if area.space() == Space::Global {
            return address;
        }
        let start = self.load_start(code, area);
        code.compute(64, "add.s64", &[&start, &offset])
    }

    /// A predicate that holds unless all the `bytes` from `offset` are in `area`.
    pub fn is_outside(&self, code: &mut Code, area: Area, offset: Reg, bytes: Bytes) -> Reg {
        if let Some(word) = self.limit_word(area, bytes) {
            let limit = table_word(code, word);
            return code.compute(1, "setp.ge.u64", &[&offset, &limit]);
        }
        match (self.fixed_size(area), bytes) {
            (Some(size), Bytes::Fixed(bytes)) => {
                code.compute(1, "setp.ge.u64", &[&offset, &(size + 1).saturating_sub(bytes)])
            }
            _ => exceeds(code, &self.size(area), offset, bytes),
        }
    }

    /// Where the table has the limit for `bytes` in `area`, if it can.
    fn limit_word(&self, area: Area, bytes: Bytes) -> Option<usize> {
        let (Area::Lent(pointer), Bytes::Fixed(bytes @ 2..)) = (area, bytes) else { return None };
        let (limit, mut limits) = (Limit { pointer, bytes }, self.limits.borrow_mut());
        let has_room = limits.len() < MOST_LIMITS
            && self.flat.parameter_bytes() + 8 * self.first_limit_word() <= ROOM_FOR_LIMITS;
        if has_room && !limits.contains(&limit) {
            limits.push(limit);
        }
        Some(self.first_limit_word() + limits.iter().position(|&known| known == limit)?)
    }

    fn first_limit_word(&self) -> usize {
        1 + self.lent.len() + self.in_table.len()
    }

    /// The variables that are in the table, and that the kernel does not name.
    fn other_variables(&self) -> &[usize] {
        &self.in_table[self.named_in_table..]
    }

    fn first_other_word(&self) -> usize {
        1 + self.lent.len() + self.named_in_table
    }

    /// Whether any variable that the kernel does not name could hold an access of `bytes`.
    pub fn has_other_variable(&self, bytes: u64) -> bool {
        self.other_variables().iter().any(|&index| self.flat.variables[index].size as u64 >= bytes)
    }

    /// Jumps to `found` if such a variable holds the `bytes` from `address`. They may be many, and
    /// are seldom meant, so it is a loop.
    pub fn find_other_variable(
        &self,
        code: &mut Code,
        (address, bytes): (Reg, Bytes),
        is_write: bool,
        found: Label,
    ) {
        let (table, sizes) = (code.hold(64, TABLE), code.hold(64, SIZES));
        let first = code.offset(table, 8 * self.first_other_word() as i64);
        let position = code.hold(64, 0);
        let again = code.here();
        emit!(code, ".pragma \"nounroll\"");
        let at = code.compute(64, "add.s64", &[&first, &position]);
        let start = code.compute(64, "ld.param.b64", &[&address_text(at, 0)]);
        let at = code.compute(64, "mad.lo.s64", &[&position, &2, &sizes]);
        let size =
            code.compute(64, "ld.const.b64", &[&address_text(at, if is_write { 8 } else { 0 })]);
        let offset = code.compute(64, "sub.s64", &[&address, &start]);
        let is_outside = exceeds(code, &size, offset, bytes);
        emit!(code, "@!{is_outside} bra {found}");
        emit!(code, "add.s64 {position}, {position}, 8");
        let has_more =
            code.compute(1, "setp.lt.u64", &[&position, &(8 * self.other_variables().len())]);
        emit!(code, "@{has_more} bra {again}");
    }

    /// What the module has to declare for this. The error is a variable of its own whose first
    /// contents are not known.
    pub fn declarations(&self) -> Result<String, &'k str> {
        let mut text = String::new();
        for variable in self.own.iter().map(|&index| &self.flat.variables[index]) {
            let initial = variable.initial.as_deref().ok_or(variable.symbol.as_str())?;
            text += &global_array(&variable.name, variable.align, variable.size, initial);
        }
        let others = self.other_variables().iter().map(|&index| &self.flat.variables[index]);
        let sizes: Vec<_> =
            others.flat_map(|it| [it.size, if it.is_const { 0 } else { it.size }]).collect();
        if !sizes.is_empty() {
            let (count, sizes) = (sizes.len(), Listed(&sizes, ", "));
            text += &format!(".const .align 8 .b64 {SIZES}[{count}] = {{{sizes}}};\n");
        }
        Ok(text)
    }
}

/// The address that `pointer` holds. A packed struct may lie anywhere among the parameters, and ptxas
/// makes a load as wide as it is told, aligned or not.
fn load_pointer(code: &mut Code, flat: &Flat, pointer: &Pointer) -> Reg {
    let name = parameter_name(pointer.parameter);
    let place = |byte: usize| address_text(&name, (pointer.offset + byte) as i64);
    let (_, align) = flat.parameters[pointer.parameter];
    if align >= 8 {
        return code.compute(64, "ld.param.b64", &[&place(0)]);
    }
    (0..8).rev().fold(code.hold(64, 0), |higher, byte| {
        let byte = code.compute(64, "ld.param.u8", &[&place(byte)]);
        code.compute(64, "mad.lo.s64", &[&higher, &256, &byte])
    })
}

pub(super) fn table_word(code: &mut Code, index: usize) -> Reg {
    code.compute(64, "ld.param.b64", &[&address_text(TABLE, 8 * index as i64)])
}

/// A register with the value of `address`, which ptxas cannot know to be the same.
pub(super) fn disguised(code: &mut Code, address: Reg) -> Reg {
    // The record is aligned.
    let record = table_word(code, 0);
    let zero = code.compute(64, "and.b64", &[&record, &1]);
    code.compute(64, "add.s64", &[&address, &zero])
}

pub(super) fn global_array(name: &str, align: usize, size: usize, initial: &[u8]) -> String {
    let start = format!(".global .align {align} .b8 {name}[{size}]");
    match initial {
        [] => format!("{start};\n"),
        _ => format!("{start} = {{{}}};\n", Listed(initial, ", ")),
    }
}

/// The one comparison on which all rests. A `size` is below 2^63, so nothing here wraps, and an
/// address before the start has an `offset` above any size.
fn exceeds(code: &mut Code, size: &dyn Display, offset: Reg, bytes: Bytes) -> Reg {
    match bytes {
        Bytes::Fixed(1) => code.compute(1, "setp.ge.u64", &[&offset, size]),
        Bytes::Fixed(bytes) => {
            let starts = code.compute(64, "sub.s64", &[size, &(bytes - 1)]);
            let starts = code.compute(64, "max.s64", &[&starts, &0]);
            code.compute(1, "setp.ge.u64", &[&offset, &starts])
        }
        Bytes::Held(bytes) => {
            let end = code.compute(64, "add.s64", &[&offset, &bytes]);
            let is_outside = code.compute(1, "setp.lt.s64", &[&offset, &0]);
            let is_outside = code.compute(1, "setp.gt.or.u64", &[&end, size, &is_outside]);
            code.compute(1, "setp.ne.and.u64", &[&bytes, &0, &is_outside])
        }
    }
}
