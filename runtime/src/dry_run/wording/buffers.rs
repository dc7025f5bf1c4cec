//! The findings about a buffer or a raw address.

use super::{Wording, below_zero, unit};
use crate::check::geometry::MAX_BLOCKS;
use crate::dry_run::causes::Overrun;
use crate::dry_run::launch::Buffer;
use crate::dry_run::machine::value::Place;
use crate::dry_run::search::short_grid::ShortGrid;
use crate::dry_run::usage::{Origin, Witness, Wrapped};
use crate::model::Bytes;
use crate::report::{Finding, Rule};

impl Wording<'_> {
    /// The witness's offset counts from the start of `buffer`, here and wherever one is given.
    /// The launch needs the bytes up to `needed`.
    pub fn outside_buffer(
        &self,
        place: Place,
        buffer: &Buffer,
        witness: &Witness,
        needed: i64,
        is_in_allocation: bool,
    ) -> Finding {
        let (unit, size) = unit(buffer.element_size);
        let (verb, name) = (self.verb(witness), self.names.quoted(place));
        let what = if is_in_allocation { "view" } else { "buffer" };
        // A stencil may mean to read its neighbours. A write there destroys what others have borrowed.
        let is_doubtful = is_in_allocation && !self.is_write(witness);
        let rule = if is_doubtful { Rule::OutsideView } else { Rule::OutOfBounds };
        // Here an offset counts from the argument, which may point into the middle of the buffer.
        let start = self.names.launch.distance_into(buffer, place).wrapping_neg();
        let (origin, room) =
            (Origin::Argument(place), start..start.saturating_add_unsigned(buffer.bytes));
        let overrun = Overrun { origin, witness: &witness.shifted(start), room };
        let smaller = self.smaller(rule, &overrun);
        if witness.offset < 0 {
            let index = witness.offset.div_euclid(size);
            let message =
                format!("the kernel {verb} {unit} {index}, before the start of the {what}");
            let help = below_zero(&name, smaller);
            return self.at_argument(place, witness, Finding::new(rule, message, help));
        }
        let index = (witness.end() - 1) / size;
        let length = buffer.bytes / size as u64;
        let message = format!("the kernel {verb} {unit} {index}, and the {what} has {length}");
        let count = (needed - 1) / size + 1;
        let plural = if count == 1 { "" } else { "s" };
        let or = smaller.map_or(String::new(), |smaller| format!(", or {smaller}"));
        let help = format!("this launch needs at least {count} {unit}{plural} in {name}{or}");
        self.at_argument(place, witness, Finding::new(rule, message, help))
    }

    /// `reached` is the furthest write of the launch's own threads, and more would write byte `furthest`.
    pub fn short_grid(
        &self,
        buffer: &Buffer,
        grid: &ShortGrid,
        reached: &Witness,
        furthest: i64,
    ) -> Finding {
        let (unit, size) = unit(buffer.element_size);
        let (axis, blocks) = (["x", "y", "z"][grid.dimension], grid.blocks);
        let (way, last) =
            if grid.is_upwards { ("up", reached.end() - 1) } else { ("down", reached.offset) };
        let message = format!(
            "the grid writes {way} to {unit} {}, and the kernel's own guard would let it go on at least to {unit} {}",
            last / size,
            furthest / size,
        );
        let (has, most) =
            (self.names.launch.geometry.grid[grid.dimension], MAX_BLOCKS[grid.dimension]);
        let help = if blocks <= most {
            format!(
                "launch {blocks} blocks in {axis} and not {has}, unless another launch does the rest"
            )
        } else {
            format!(
                "the guard has work for {blocks} blocks in {axis}, where a grid can have {most}; share it among several launches"
            )
        };
        let line = self.program.accesses[reached.access].line;
        let witness =
            self.circumstances(format!("{} would be the next to write", grid.first), line);
        self.placed(grid.place, Finding::new(Rule::GridTooSmall, message, help))
            .with_witness(witness, true)
    }

    pub fn index_overflow(&self, place: Place, buffer: &Buffer, wrapped: &Wrapped) -> Finding {
        let (unit, size) = unit(buffer.element_size);
        let message = format!(
            "an index wraps in 32 bits, so the kernel {} {unit} {} in place of {unit} {}",
            self.verb(&wrapped.witness),
            wrapped.witness.offset / size,
            wrapped.meant().offset / size,
        );
        let help = format!(
            "compute the index into {} in 64 bits, by casting a factor to `size_t` before it is multiplied",
            self.names.quoted(place)
        );
        self.at_argument(place, &wrapped.witness, Finding::new(Rule::IndexOverflow, message, help))
    }

    pub fn shared_borrow(&self, place: Place, buffer: &Buffer, witness: &Witness) -> Finding {
        let (unit, size) = unit(buffer.element_size);
        let index = witness.offset.div_euclid(size);
        let message =
            format!("the kernel writes {unit} {index}, and the buffer is borrowed with `&`");
        let help = "pass the buffer as `&mut`, so that other streams wait for the write; \
                    or check that an input and an output are not swapped";
        let finding = Finding::new(Rule::WriteThroughSharedBorrow, message, help);
        self.at_argument(place, witness, finding)
    }

    pub fn null(&self, place: Place, witness: &Witness) -> Finding {
        let message = format!("it is null, and the kernel {} through it", self.verb(witness));
        let help = format!("pass a buffer for {}", self.names.quoted(place));
        self.at_argument(place, witness, Finding::new(Rule::NullAccess, message, help))
    }

    pub fn unknown_address(&self, place: Place, witness: &Witness) -> Finding {
        let [address, _] = witness.first_and_last_address(self.names.launch.address_at(place));
        let verb = self.verb(witness);
        let message =
            format!("the kernel {verb} address {address:#x}, which the device cannot reach");
        let help = "pass the address of device memory, not of host memory, \
                    and keep its buffer alive until the kernel has finished";
        self.at_argument(place, witness, Finding::new(Rule::UnknownAddress, message, help))
    }

    /// The witness's offset counts from the start of the allocation, which has `size` bytes.
    pub fn outside_allocation(&self, place: Place, size: u64, witness: &Witness) -> Finding {
        let (verb, name) = (self.verb(witness), self.names.quoted(place));
        let (byte, help) = if witness.offset < 0 {
            (witness.offset, below_zero(&name, None))
        } else {
            let needed = Bytes(witness.end() as usize);
            let help = format!(
                "this launch needs at least {needed} in the allocation that {name} points to"
            );
            (witness.end() - 1, help)
        };
        let message = format!("the kernel {verb} byte {byte} of an allocation that has {size}");
        self.at_argument(place, witness, Finding::new(Rule::OutOfBounds, message, help))
    }

    pub fn misaligned(&self, place: Place, witness: &Witness) -> Finding {
        let base = self.names.launch.address_at(place);
        let align = self.program.accesses[witness.access].align;
        let name = self.names.quoted(place);
        let help = if base.is_multiple_of(align) {
            format!("make the offsets and strides into {name} multiples of {align} bytes")
        } else {
            format!("start {name} at a multiple of {align} bytes")
        };
        let message = self.misalignment(base, witness);
        self.at_argument(place, witness, Finding::new(Rule::MisalignedAccess, message, help))
    }

    fn at_argument(&self, place: Place, witness: &Witness, finding: Finding) -> Finding {
        self.placed(place, finding).with_witness(self.access(witness), self.is_write(witness))
    }

    fn placed(&self, place: Place, finding: Finding) -> Finding {
        let (path, _) = self.names.launch.field_at(place);
        finding.at(Some(place.parameter.into()), self.names.parameter(place), &path)
    }
}
