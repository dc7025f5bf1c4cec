//! What the threads of one launch did, and which other launches would do the same.

use super::body::Body;
use super::launch::{Buffer, Launch};
use super::machine::value::{Kind, Place, Value};
use super::program::{Access, ArgumentRead, Program};
use super::proof::{Need, prove};
use super::search::{Depth, Observations, explore};
use super::usage::{Origin, Usage};
use crate::check::geometry::Geometry;

/// For a kernel's first launch, which waits for its body to be read anyway, and for a test.
const FIRST_SEARCH: Depth = Depth { steps: 120_000, scans: true };
/// For its later launches. With a proof that fails, these take less than 100 µs in a release build.
const LATER_STEPS: usize = 16_000;

/// The outcome of running a launch's threads. Only a proof knows anything of the buffers' lengths.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(super) body: Body,
    pub(super) seen: Observations,
    /// If a proof has spared the search, what it needs of the buffers.
    needs: Option<Vec<Need>>,
    has_run: bool,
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
    /// kernel it builds on what that one has shown, and takes fewer steps.
    pub fn new(body: Body, launch: &Launch, earlier: Option<&Self>) -> Self {
        let geometry = launch.geometry;
        let program = body.program.as_deref().ok();
        // The driver refuses such a launch, or takes (1, 1, 1) to mean some other block.
        let has_other_block = program
            .and_then(|program| program.required_block)
            .is_some_and(|block| block != geometry.block);
        let has_threads = !geometry.grid.contains(&0) && !geometry.block.contains(&0);
        let program = program.filter(|_| has_threads && !has_other_block);
        let (mut seen, needs) =
            program.map(|program| observe(program, launch, earlier)).unwrap_or_default();
        seen.is_irregular |= earlier.is_some_and(|earlier| earlier.seen.is_irregular);

        let mut reads = std::mem::take(&mut seen.reliance.indirect_reads);
        reads.extend(
            program.map_or(&[][..], |program| &program.arguments).iter().map(|&(_, read)| read),
        );
        reads.sort_unstable();
        reads.dedup();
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
        let has_run = program.is_some();
        Self { body, seen, needs, has_run, has_other_block, geometry, inputs }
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
    pub fn is_proof(&self) -> bool {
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
            let shift = launch.address_at(place).wrapping_sub(buffer.address);
            u64::try_from(highest.shifted(shift as i64).end()).ok()
        };
        end().unwrap_or(0)
    }

    pub(super) fn usage(&self, origin: Origin) -> Option<&Usage> {
        self.seen.usages.iter().find(|usage| usage.origin == origin)
    }
}

/// What a search of `launch` shows, or else what the proof that spares it needs.
fn observe(
    program: &Program,
    launch: &Launch,
    earlier: Option<&Trace>,
) -> (Observations, Option<Vec<Need>>) {
    let Some(earlier) = earlier else {
        return (explore(program, launch, FIRST_SEARCH), None);
    };
    let knows_block = earlier.has_run
        && earlier.geometry.block == launch.geometry.block
        && earlier.seen.events.is_complete();
    let program = program.for_known_block.as_deref().filter(|_| knows_block).unwrap_or(program);
    let needs = prove(program, launch);
    let mut seen = match needs {
        Some(_) => Observations::default(),
        None => {
            explore(program, launch, Depth { steps: LATER_STEPS, scans: earlier.seen.is_irregular })
        }
    };
    if knows_block {
        let is_known = |usage: &Usage| match usage.origin {
            Origin::Variable(index) => program.variables[usize::from(index)].follows_only_the_block,
            Origin::Argument(_) => false,
        };
        seen.usages.retain(|usage| !is_known(usage));
        seen.usages.extend(
            earlier.seen.usages.iter().filter(|it| is_known(it)).map(Usage::in_first_block),
        );
    }
    (seen, needs)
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
