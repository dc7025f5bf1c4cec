//! What the threads of one launch did, and which other launches would do the same.

use super::body::Body;
use super::input::{Input, LOOKAHEAD};
use super::launch::{Buffer, Launch};
use super::machine::Machine;
use super::machine::value::{Kind, Place};
use super::program::{ArgumentRead, Program};
use super::proof::{Need, prove};
use super::search::{Depth, Observations, explore};
use super::usage::{Origin, Usage};
use crate::check::geometry::Geometry;

/// For a kernel's first launch, which waits for its body to be read anyway, and for a test.
const FIRST_SEARCH: Depth = Depth { steps: 120_000, scans: true };
/// For its later launches. With the proofs that fail, these take less than 100 µs in a release build.
const LATER_STEPS: usize = 14_000;
const PROOF_STEPS: usize = 800;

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
    /// Runs the threads of `launch` that seem to reach furthest. After an `earlier` launch of the same
    /// kernel it builds on what that one has shown, and takes fewer steps. Unless the caller
    /// `needs_notes`, a proof may then take the place of the threads.
    pub fn new(body: &Body, launch: &Launch, earlier: Option<&Self>, needs_notes: bool) -> Self {
        let (geometry, program) = (launch.geometry, body.program.as_deref().ok());
        // The driver refuses such a launch, or takes (1, 1, 1) to mean some other block.
        let required_block = program.and_then(|program| program.required_block);
        let has_other_block = required_block.is_some_and(|block| block != geometry.block);
        let has_threads = !geometry.grid.contains(&0) && !geometry.block.contains(&0);
        let program = program.filter(|_| has_threads && !has_other_block);
        let reads = program.map_or(&[][..], |program| &program.arguments);
        let mut trace = Self {
            body: body.clone(),
            seen: Observations::default(),
            needs: None,
            has_all_variables: false,
            has_other_block,
            geometry,
            inputs: reads.iter().map(|&(_, read)| Input::new(read, launch)).collect(),
            wait_to_widen: earlier.map_or(0, |earlier| earlier.wait_to_widen.saturating_sub(1)),
        };
        match (program, earlier) {
            (Some(program), None) => trace.search(program, launch, FIRST_SEARCH),
            (Some(program), Some(_)) if Machine::steps_to_start(program) > LATER_STEPS / 2 => {
                trace.seen.events.ran_out_of_steps = true;
            }
            (Some(program), Some(earlier)) => trace.follow(earlier, program, launch, needs_notes),
            (None, _) => {}
        }
        trace.seen.is_irregular |= earlier.is_some_and(|earlier| earlier.seen.is_irregular);
        trace
    }

    fn search(&mut self, program: &Program, launch: &Launch, depth: Depth) {
        self.seen = explore(program, launch, depth);
        self.has_all_variables = self.seen.events.is_complete();
        let reliance = &mut self.seen.reliance;
        let mut reads = std::mem::take(&mut reliance.indirect_reads);
        reads.sort_unstable();
        reads.dedup();
        self.inputs.extend(reads.into_iter().map(|read| Input::new(read, launch)));
        self.inputs.sort_by_key(|input| input.read);
        self.inputs.dedup_by_key(|input| input.read);
        self.inputs.iter_mut().for_each(|input| input.can_move &= !reliance.on_addresses);
    }

    fn follow(&mut self, earlier: &Self, program: &Program, launch: &Launch, needs_notes: bool) {
        let knows_block = earlier.knows_block(launch.geometry.block);
        let shorter = program.for_known_block.as_deref();
        let scans =
            earlier.seen.is_irregular || program.scrambles || (shorter.is_some() && !knows_block);
        let program = shorter.filter(|_| knows_block).unwrap_or(program);
        if !needs_notes {
            self.prove(earlier, program, launch);
        }
        if self.needs.is_none() {
            self.search(program, launch, Depth { steps: LATER_STEPS, scans });
        }
        if knows_block {
            let is_known = |usage: &Usage| match usage.origin {
                Origin::Variable(index) => {
                    program.variables[usize::from(index)].follows_only_the_block
                }
                Origin::Argument(_) => false,
            };
            self.seen.usages.retain(|usage| !is_known(usage));
            let known = earlier.seen.usages.iter().filter(|usage| is_known(usage));
            self.seen.usages.extend(known.map(Usage::in_first_block));
            self.has_all_variables = true;
        }
    }

    /// Tries a proof for the values that are likely to follow too, and then for those of `launch` alone.
    fn prove(&mut self, earlier: &Self, program: &Program, launch: &Launch) {
        let mut steps = PROOF_STEPS;
        if self.wait_to_widen == 0 && earlier.geometry == launch.geometry {
            let mut inputs = self.inputs.clone();
            inputs
                .iter_mut()
                .zip(&earlier.inputs)
                .for_each(|(input, earlier)| *input = input.widened(earlier));
            if inputs.iter().any(|input| input.spare > 0) {
                self.needs = prove(program, launch, &inputs, &mut steps);
                if self.needs.is_some() {
                    self.inputs = inputs;
                    return;
                }
                self.wait_to_widen = LOOKAHEAD;
            }
        }
        self.needs = prove(program, launch, &self.inputs, &mut steps);
    }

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
            let shift = launch.address_at(place).wrapping_sub(buffer.address);
            u64::try_from(highest.shifted(shift as i64).end()).ok()
        };
        end().unwrap_or(0)
    }

    pub(super) fn usage(&self, origin: Origin) -> Option<&Usage> {
        self.seen.usages.iter().find(|usage| usage.origin == origin)
    }
}
