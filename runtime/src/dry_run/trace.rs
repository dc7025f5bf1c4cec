//! What the threads of one launch did, and which other launches would do the same.

use super::body::Body;
use super::launch::{Buffer, Launch};
use super::machine::value::{Kind, Place, Value};
use super::program::{Access, ArgumentRead};
use super::search::{Observations, explore};
use super::usage::{Origin, Usage};
use crate::check::geometry::Geometry;

/// The outcome of running a launch's threads. It knows nothing of the buffers' lengths.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(super) body: Body,
    pub(super) seen: Observations,
    /// Whether no thread ran, because the block is not the one that the kernel requires.
    pub(super) has_other_block: bool,
    geometry: Geometry,
    /// Every read of an argument that an address or a branch may depend on.
    pub(super) inputs: Vec<Input>,
}

/// One read of an argument, and what it gave in the launch that ran.
#[derive(Debug)]
pub(super) struct Input {
    pub read: ArgumentRead,
    pub value: Value,
    /// Whether it is a pointer for which any other would do that has its alignment and is not null.
    can_move: bool,
}

impl Trace {
    /// Runs the threads of `launch` that seem to reach furthest. After an `earlier` launch of the same
    /// kernel it takes fewer steps, and builds on what that one has shown.
    pub fn new(body: Body, launch: &Launch, earlier: Option<&Self>) -> Self {
        let mut seen = Observations::default();
        let mut reads = Vec::new();
        // The driver refuses such a launch, or takes (1, 1, 1) to mean some other block.
        let required_block = body.program.as_ref().ok().and_then(|program| program.required_block);
        let has_other_block = required_block.is_some_and(|block| block != launch.geometry.block);
        if !has_other_block && let Ok(program) = &body.program {
            seen = explore(program, launch, earlier.map(|earlier| &earlier.seen));
            reads = std::mem::take(&mut seen.reliance.indirect_reads);
            reads.extend(program.arguments.iter().map(|&(_, read)| read));
            reads.sort_unstable();
            reads.dedup();
        }
        let input = |read: ArgumentRead| {
            let value = launch.read(read);
            let is_pointer =
                matches!(value.kind, Kind::Pointer(_)) && launch.is_pointer(read.place);
            Input {
                read,
                value,
                can_move: is_pointer && value.bits != 0 && !seen.reliance.on_addresses,
            }
        };
        let inputs = reads.into_iter().map(input).collect();
        Self { body, seen, has_other_block, geometry: launch.geometry, inputs }
    }

    /// Whether running `launch` would give this trace again. It does not allocate.
    ///
    /// It looks only at the geometry and at the arguments that an address or a branch may depend
    /// on. A buffer may have another length, and unless the kernel computes with its address,
    /// another address with the same alignment.
    #[inline]
    pub fn holds_for(&self, launch: &Launch) -> bool {
        let matches = |input: &Input| {
            let value = launch.read(input.read);
            value.kind == input.value.kind && input.admits(value.bits)
        };
        self.geometry == launch.geometry && self.inputs.iter().all(matches)
    }

    /// [`holds_for`](Self::holds_for) without a [`Launch`], for arguments that are laid out as in a
    /// launch for which it held: the same types, and the same variant of each enum.
    ///
    /// `read(parameter, offset, size)` gives 1, 2, 4 or 8 bytes that were known in that launch.
    #[inline]
    pub fn holds_for_values(
        &self,
        geometry: &Geometry,
        read: impl Fn(usize, usize, usize) -> u64,
    ) -> bool {
        let matches = |input: &Input| {
            let ArgumentRead { place, ty } = input.read;
            if matches!(input.value.kind, Kind::Unknown) {
                return true;
            }
            let bits = read(place.parameter.into(), place.offset.into(), ty.bytes());
            input.admits(ty.extend(bits))
        };
        self.geometry == *geometry && self.inputs.iter().all(matches)
    }

    /// Whether the verdict on `launch` rests on what the driver says, which can change at any time.
    pub fn uses_raw_address(&self, launch: &Launch) -> bool {
        self.seen.usages.iter().any(|usage| match usage.origin {
            Origin::Argument(place) => launch.buffer_at(place).is_none(),
            Origin::Variable(_) => false,
        })
    }

    /// Whether a buffer can give a finding by being long, and not only by being short.
    pub fn depends_on_spare_room(&self) -> bool {
        !self.seen.short_grids.is_empty()
            || self.seen.usages.iter().any(|usage| usage.wrapped.is_some())
    }

    /// The bytes of `buffer` up to the end of the furthest access that was seen.
    pub fn reach(&self, launch: &Launch, buffer: &Buffer) -> u64 {
        let end = || {
            let place = Place::new(buffer.parameter, buffer.offset)?;
            let highest = self.usage(Origin::Argument(place))?.ends.highest;
            let shift = launch.address_at(place).wrapping_sub(buffer.address);
            u64::try_from(highest.shifted(shift as i64).end()).ok()
        };
        end().unwrap_or(0)
    }

    pub(super) fn usage(&self, origin: Origin) -> Option<&Usage> {
        self.seen.usages.iter().find(|usage| usage.origin == origin)
    }
}

impl Input {
    /// Whether the threads would do the same if the input had these bits.
    #[inline]
    fn admits(&self, bits: u64) -> bool {
        if self.can_move {
            bits != 0 && bits % Access::MAX_ALIGN == self.value.bits % Access::MAX_ALIGN
        } else {
            bits == self.value.bits
        }
    }
}
