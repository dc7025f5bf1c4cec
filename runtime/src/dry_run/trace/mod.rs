//! What the threads of one launch did, and which other launches would do the same.

mod making;

use super::body::Body;
use super::input::Input;
use super::launch::{Buffer, Launch};
use super::machine::value::{Kind, Place};
use super::program::ArgumentRead;
use super::proof::Need;
use super::search::Observations;
use super::usage::{Origin, Usage};
use crate::check::geometry::Geometry;

/// The outcome of running a launch's threads. Only a proof knows anything of the buffers' lengths.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(super) body: Body,
    pub(super) seen: Observations,
    /// If a proof has spared the search, what it needs of the buffers.
    needs: Option<Vec<Need>>,
    /// Whether a whole search, now or earlier, has seen the variables that follow only the block.
    has_all_variables: bool,
    /// Whether no thread ran, because the block is not the one that the kernel requires.
    pub(super) has_other_block: bool,
    geometry: Geometry,
    /// Every read of an argument that an address or a branch may depend on, in order.
    pub(super) inputs: Vec<Input>,
    /// How many new traces go by before a proof is tried for more values than a launch has. One that
    /// has failed would mostly fail again.
    wait_to_widen: u64,
}

impl Trace {
    /// Whether it shows how blocks of this size use the variables that follow only the block.
    pub fn knows_block(&self, block: [u32; 3]) -> bool {
        self.has_all_variables && self.geometry.block == block
    }

    /// Whether this trace is also that of `launch`. It does not allocate.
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
        self.geometry == launch.geometry
            && self.inputs.iter().all(matches)
            && self.needs.iter().flatten().all(|need| need.is_met_by(launch))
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

    /// Whether no thread ran, since all were shown to be right at once.
    pub(super) fn is_proof(&self) -> bool {
        self.needs.is_some()
    }

    /// Whether a buffer can give a finding by being long, and not only by being short.
    pub fn depends_on_spare_room(&self) -> bool {
        !self.seen.short_grids.is_empty()
            || self.seen.usages.iter().any(|usage| usage.wrapped.is_some())
    }

    /// The bytes of `buffer` up to the end of the furthest access that was seen, or that a proof allows.
    pub fn reach(&self, launch: &Launch, buffer: &Buffer) -> u64 {
        let end = || {
            let place = Place::new(buffer.parameter, buffer.offset)?;
            if let Some(needs) = &self.needs {
                return needs.iter().find(|need| need.place == place).map(|need| need.bytes);
            }
            let highest = self.usage(Origin::Argument(place))?.ends.highest;
            u64::try_from(highest.shifted(launch.distance_into(buffer, place)).end()).ok()
        };
        end().unwrap_or(0)
    }

    pub(super) fn usage(&self, origin: Origin) -> Option<&Usage> {
        self.seen.usages.iter().find(|usage| usage.origin == origin)
    }
}
