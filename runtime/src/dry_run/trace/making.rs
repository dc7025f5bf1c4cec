//! Makes a trace: by a full search for a kernel's first launch, and as cheaply as it can for the others.
//!
//! A later launch first tries a proof. Where an integer changes from launch to launch, the proof
//! also tries the values between, or the next 32 if it grows by one. A logger at the `debug` level
//! turns proofs off, since the notes need threads.
//!
//! The search of a later launch scans only if an earlier scan found more than its climbs, if the
//! kernel permutes its lanes, or for the shared arrays of a new size of block. It does not start if
//! reading the arguments and computing what all threads share would take over half its steps, which
//! is about 400 fields or 1,500 operations. The report then has only a note.

use super::Trace;
use crate::dry_run::body::Body;
use crate::dry_run::input::{Input, LOOKAHEAD};
use crate::dry_run::launch::Launch;
use crate::dry_run::machine::Machine;
use crate::dry_run::program::Program;
use crate::dry_run::proof::prove;
use crate::dry_run::search::{Depth, Observations, explore};
use crate::dry_run::usage::{Origin, Usage};

/// For a kernel's first launch, which waits for its body to be read anyway, and for a test.
const FIRST_SEARCH: Depth = Depth { steps: 120_000, scans: true };
/// For the search of a later launch. With the proofs before it, it stays under 100 µs in a release build.
const LATER_STEPS: usize = 14_000;
/// For those proofs together.
const PROOF_STEPS: usize = 800;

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

    /// Proves or searches a later launch, and takes over what cannot have changed since `earlier`.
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
            for (input, earlier) in inputs.iter_mut().zip(&earlier.inputs) {
                *input = input.widened(earlier);
            }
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
}
