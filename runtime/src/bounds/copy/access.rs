//! An access that needs a check: which bytes it takes, and where they may be.

use std::fmt::Display;

use device_repr_ptx::Space;
use device_repr_ptx::memory::{Extent, Mode, accesses};
use device_repr_ptx::program::{Instruction, Opcode, Operand, Register, Symbol};

use super::kernel::Kernel;
use super::memory::{Area, Bytes};
use super::origins::{Origin, can_be_in};
use crate::bounds::Uncheckable;
use crate::bounds::code::{Code, Reg, Statement, address_text};
use crate::bounds::flat::allowed::{Need, is_about_caches, is_ordering, need};

pub(super) struct Access<'k> {
    /// The instruction's position, and that of the address among its operands.
    pub at: usize,
    position: usize,
    pub base: Register,
    pub offset: i64,
    pub space: Space,
    pub is_write: bool,
    pub extent: Extent<'k, 'k>,
    pub align: u64,
    /// For a `cp.async` that reads all of its bytes or none, what says which.
    pub switch: Option<&'k Operand<'k>>,
    /// The areas that the address comes from. It is empty if they are not known.
    pub origins: Vec<Area>,
    /// Where the access may be made.
    pub allowed: Vec<Area>,
    /// Its offset in its one area, if it always has the same, and lies inside.
    pub fixed_offset: Option<i64>,
}

/// The position, the base, the offset and the space of an address that needs a check.
pub(super) type Address = (usize, Register, i64, Space);

/// The error is for a malformed instruction, which the first pass has not brought into its form.
pub(super) fn checked_address(instruction: &Instruction) -> Result<Option<Address>, Uncheckable> {
    if !instruction.operands.iter().any(Operand::is_address) {
        return Ok(None);
    }
    let malformed =
        || Uncheckable::new(format!("it has a malformed `{}`", instruction.opcode.name()));
    match need(instruction) {
        Ok(Need::Check(position, space)) => match instruction.operands[position] {
            Operand::Address(Some(Symbol::Register(base)), offset) => {
                Ok(Some((position, base, offset, space)))
            }
            _ => Err(malformed()),
        },
        Ok(Need::Nothing) => Ok(None),
        Ok(Need::Shared(_)) | Err(_) => Err(malformed()),
    }
}

impl<'k> Access<'k> {
    /// The access of the instruction `at`, if it needs a check.
    pub fn of(
        kernel: &Kernel<'k>,
        at: usize,
        (position, base, offset, space): Address,
    ) -> Option<Self> {
        let (instruction, memory) = (&kernel.program.instructions[at], &kernel.memory);
        let mut all = accesses(instruction).into_iter().flatten();
        let access = all.find(|it| std::ptr::eq(it.operand, &instruction.operands[position]));
        let access = access.expect("`need` has found it");
        let (is_write, align) = (access.mode != Mode::Read, access.align);
        let mut switch = None;
        let extent = match access.extent {
            Extent::Limited { most, limit } if kernel.is_switch(limit, most) => {
                switch = Some(limit);
                Extent::Bytes(most)
            }
            Extent::Matrix { lines, length, bits, stride: None } => {
                Extent::Bytes(u64::from(lines * length * u32::from(bits)).div_ceil(8))
            }
            other => other,
        };

        let origins = kernel.origins[base].areas(space);
        if origins.is_empty()
            && kernel.allows_other_memory
            && matches!(space, Space::Generic | Space::Global)
        {
            return None;
        }
        let mut allowed =
            if origins.is_empty() { kernel.areas_for(space) } else { origins.clone() };
        allowed.retain(|&area| {
            can_be_in(area, space)
                && has_form_for(instruction, extent, area)
                && (!is_write || memory.is_writable(area))
        });

        allowed.shrink_to_fit();

        let fixed_offset = match (&kernel.origins[base], &allowed[..], extent) {
            (Origin::In(from, Some(start)), &[area], Extent::Bytes(bytes))
                if from[..] == [area] && switch.is_none() =>
            {
                let (start, size) = (start.wrapping_add(offset), memory.fixed_size(area));
                let is_inside = u64::try_from(start).is_ok_and(|start| Some(start + bytes) <= size);
                (is_inside && (start as u64).is_multiple_of(align)).then_some(start)
            }
            _ => None,
        };
        Some(Self {
            at,
            position,
            base,
            offset,
            space,
            is_write,
            extent,
            align,
            switch,
            origins,
            allowed,
            fixed_offset,
        })
    }

    /// The one area that it may use, unless the copy has to search.
    pub fn area(&self) -> Option<Area> {
        match (&self.origins[..], &self.allowed[..]) {
            ([_], &[area]) if area != Area::Shared => Some(area),
            _ => None,
        }
    }

    /// The operand that decides how many bytes it takes, if there is one.
    pub fn count(&self) -> Option<&'k Operand<'k>> {
        match self.extent {
            Extent::Counted(count)
            | Extent::Masked(count)
            | Extent::Limited { limit: count, .. } => Some(count),
            Extent::Matrix { stride, .. } => stride,
            _ => self.switch,
        }
    }

    /// What to give the instruction for the `value` of its count. For a switch, that is the predicate
    /// that tells it to read nothing.
    pub fn held_count(&self, code: &mut Code, value: Reg) -> Reg {
        match (self.switch, value.bits()) {
            (Some(_), bits @ 2..) => {
                code.compute(1, format_args!("setp.eq.b{bits}"), &[&value, &0])
            }
            _ => value,
        }
    }

    /// How many bytes it takes, when its [`count`](Self::count) has the value in this register.
    pub fn bytes(&self, code: &mut Code, count: Option<Reg>) -> Bytes {
        Bytes::Held(match (self.extent, count) {
            (Extent::Bytes(bytes), None) => return Bytes::Fixed(bytes),
            (Extent::Bytes(most), Some(ignores)) => {
                code.compute(64, "selp.b64", &[&0, &most, &ignores])
            }
            (Extent::Matrix { lines, length, bits, .. }, Some(stride)) => {
                let last =
                    code.compute(64, "mul.wide.u32", &[&stride, &((lines - 1) * u32::from(bits))]);
                let end = code.offset(last, i64::from(length * u32::from(bits) + 7));
                let bytes = code.compute(64, "shr.u64", &[&end, &3]);
                // ptxas may compute the offsets of the lines in 32 bits.
                let is_small = code.compute(1, "setp.lt.u64", &[&bytes, &(1_u64 << 31)]);
                code.compute(64, "selp.b64", &[&bytes, &(1_u64 << 62), &is_small])
            }
            (_, Some(count)) => {
                code.compute(64, format_args!("cvt.u64.u{}", count.bits()), &[&count])
            }
            (_, None) => unreachable!("an extent that is not fixed has a count"),
        })
    }

    /// For a copy of a counted size, a predicate that holds if it breaks a rule that the hardware
    /// does not enforce. The size may travel in the address's low bits.
    pub fn is_malformed(&self, code: &mut Code, address: Reg, bytes: Bytes) -> Option<Reg> {
        let (Bytes::Held(bytes), false) =
            (bytes, matches!(self.extent, Extent::Matrix { .. } | Extent::Bytes(_)))
        else {
            return None;
        };
        let [low, size] = [address, bytes].map(|it| code.compute(32, "cvt.u32.u64", &[&it]));
        let bits = match self.extent {
            Extent::Limited { .. } => low,
            _ => code.compute(32, "or.b32", &[&low, &size]),
        };
        let rest = code.compute(32, "and.b32", &[&bits, &(self.align - 1)]);
        let is_used = code.compute(1, "setp.ne.u32", &[&size, &0]);
        let is_misaligned = code.compute(1, "setp.ne.and.u32", &[&rest, &0, &is_used]);
        Some(match self.extent {
            Extent::Limited { most, .. } => {
                code.compute(1, "setp.gt.or.u32", &[&size, &most, &is_misaligned])
            }
            _ => is_misaligned,
        })
    }

    /// The instruction, made at `base + offset` in `space` and with this `count`.
    ///
    /// It always names its space. ptxas would work out the space of a generic address from where that
    /// came from, and then cut the address short, so that it could land beside what was checked.
    pub fn statement(
        &self,
        kernel: &Kernel<'k>,
        space: Space,
        (base, offset): (impl Display, i64),
        count: Option<Reg>,
    ) -> Statement<'k> {
        let instruction = &kernel.program.instructions[self.at];
        let mut statement = kernel.statement(self.at);
        statement.operands[self.position] = address_text(base, offset);
        for (operand, text) in instruction.operands.iter().zip(&mut statement.operands) {
            if let Some(count) =
                count.filter(|_| self.count().is_some_and(|it| std::ptr::eq(it, operand)))
            {
                *text = count.to_string();
            }
        }
        if kernel.can_be_reduction(self.at) {
            statement.opcode = Opcode::Red;
            statement.operands.remove(0);
        }
        if space == self.space {
            return statement;
        }
        statement.modifiers.retain(|modifier| Space::parse(modifier).is_none());
        if space != Space::Global {
            let is_private = space != Space::Shared;
            statement
                .modifiers
                .retain(|it| !(is_about_caches(it) || is_private && is_ordering(it)));
            if statement.opcode == Opcode::Ldu {
                statement.opcode = Opcode::Ld;
            }
        }
        statement.add_space(kernel.space_name(space, statement.opcode));
        if (self.space, space) == (Space::Const, Space::Global) {
            statement.add_space("nc");
        }
        statement
    }
}

/// Whether PTX has `instruction` for the space of `area`.
fn has_form_for(instruction: &Instruction, extent: Extent, area: Area) -> bool {
    let is_narrow = matches!(extent, Extent::Bytes(..=16));
    match (area.space(), instruction.opcode) {
        (Space::Global, _) | (Space::Shared, Opcode::Wmma) => true,
        (_, Opcode::Ld | Opcode::Ldu | Opcode::St) => is_narrow,
        (Space::Shared, _) => instruction.lanes() == 1,
        _ => false,
    }
}
