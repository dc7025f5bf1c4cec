//! Where the bits of a loaded value certainly take effect.
//!
//! A compiler may compute with a value that the source never reads, as long as the result is thrown
//! away. So arithmetic proves nothing, and we follow each value on to its effects: a store, an address,
//! a branch, or a variable that keeps it. Leaving out a use can only miss an access.

use std::collections::HashMap;

use device_repr_ptx::integer::Operation;
use device_repr_ptx::program::Register;
use smallvec::SmallVec;

use super::used_bits::UsedBits;
use crate::dry_run::program::{Compute, Instruction, Program};

/// The most uses that are kept for one register. The nearest to it stay.
const MOST_USES: usize = 8;
const MOST_GUARDS: usize = 4;
/// How many instructions are searched for the point from which a variable keeps its value, and how many
/// runs for a way round a use.
const FURTHEST_SEARCH: usize = 256;

/// These `bits` of a register take effect when a thread gets to the instruction `at`, if all the
/// `guards` hold there.
#[derive(Clone)]
pub(super) struct Use {
    pub at: usize,
    pub bits: u64,
    pub guards: SmallVec<[Guard; MOST_GUARDS]>,
}

/// Holds if `condition` has the value `when`.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::dry_run) struct Guard {
    pub condition: Register,
    pub when: bool,
}

pub(super) struct CertainUses {
    /// By the position of the instruction that gives a load's lane.
    of_loads: HashMap<usize, Vec<Use>>,
    /// By position: the number of its run, which is a stretch that a thread executes whole or not at all.
    runs: Vec<usize>,
    /// By run: where a thread may go from its end, other than to the next one. An exit is past them all.
    leaps: Vec<Option<usize>>,
}

impl CertainUses {
    /// The uses of what the instructions at `positions` give.
    pub fn new(program: &Program, used: &UsedBits, positions: impl Iterator<Item = usize>) -> Self {
        let of_loads = positions.map(|at| (at, Vec::new())).collect();
        let mut search = Search::new(program, used, &of_loads);
        let mut uses = Self { of_loads, runs: Vec::new(), leaps: Vec::new() };
        for at in (0..program.instructions.len()).rev() {
            let of_result = search.step_back(at);
            if let Some(of_load) = uses.of_loads.get_mut(&at) {
                *of_load = of_result;
            }
        }
        uses.runs = search.runs;
        uses.leaps = vec![None; uses.runs[program.instructions.len()] + 1];
        for (at, mut instruction) in program.instructions.iter().copied().enumerate() {
            let exit = instruction.ends_thread().then_some(usize::MAX);
            uses.leaps[uses.runs[at]] = instruction.target_mut().copied().or(exit);
        }
        uses
    }

    pub fn of_load(&self, at: usize) -> &[Use] {
        &self.of_loads[&at]
    }

    /// Whether every thread that gets to the instruction `at` goes on to make `later`. A loop between
    /// the two is taken to end.
    pub fn always_follows(&self, at: usize, later: &Use) -> bool {
        let between = &self.leaps[self.runs[at]..self.runs[later.at]];
        later.guards.is_empty()
            && between.len() <= FURTHEST_SEARCH
            && between.iter().flatten().all(|&target| at < target && target <= later.at)
    }

    /// Whether a thread makes both uses or neither.
    pub fn go_together(&self, a: &Use, b: &Use) -> bool {
        self.runs[a.at] == self.runs[b.at] && a.guards == b.guards
    }
}

/// Goes through the program backwards. A *variable* is a register that several instructions write.
struct Search<'a> {
    program: &'a Program,
    used: &'a UsedBits,
    runs: Vec<usize>,
    /// By position: whether a branch leads there.
    is_target: Vec<bool>,
    /// By register: whether its value may come from one of the loads.
    is_followed: Vec<bool>,
    /// By register: the position of the last instruction that writes it.
    last_writers: Vec<usize>,
    /// By register: the uses of the value that it holds.
    uses: Vec<Vec<Use>>,
    /// The variables that have uses.
    variables: Vec<Register>,
}

impl<'a> Search<'a> {
    fn new(program: &'a Program, used: &'a UsedBits, loads: &HashMap<usize, Vec<Use>>) -> Self {
        let (length, registers) = (program.instructions.len(), program.registers.len());
        let (mut is_target, mut starts_run) = (vec![false; length + 1], vec![false; length + 1]);
        let (mut is_followed, mut last_writers) = (vec![false; registers], vec![0; registers]);
        for (at, mut instruction) in program.instructions.iter().copied().enumerate() {
            if let Some(&mut target) = instruction.target_mut() {
                (is_target[target], starts_run[target], starts_run[at + 1]) = (true, true, true);
            }
            if let Some(register) = instruction.written() {
                last_writers[register] = at;
                is_followed[register] |= loads.contains_key(&at)
                    || matches!(instruction, Instruction::Compute(compute)
                        if compute.from.iter().any(|&input| is_followed[input]));
            }
            starts_run[at + 1] |= instruction.ends_thread();
        }
        let mut run = 0;
        let number = |&starts_run: &bool| {
            run += usize::from(starts_run);
            run
        };
        let runs = starts_run.iter().map(number).collect();
        let (uses, variables) = (vec![Vec::new(); registers], Vec::new());
        Self { program, used, runs, is_target, is_followed, last_writers, uses, variables }
    }

    /// Passes the uses of the result of the instruction `at` on to its inputs, and returns them.
    fn step_back(&mut self, at: usize) -> Vec<Use> {
        // A thread that has jumped to the next instruction may have anything in a variable.
        if self.is_target[at + 1] {
            self.variables.drain(..).for_each(|variable| self.uses[variable].clear());
        }
        let instruction = &self.program.instructions[at];
        let of_result = instruction.written().map_or_else(Vec::new, |to| self.take_uses(to, at));
        match instruction {
            Instruction::Compute(compute) if !self.is_for_its_effect(compute) => {
                for of_result in &of_result {
                    self.pass_to_inputs(compute, of_result);
                }
            }
            _ => {
                for (register, bits) in self.used.read_by(instruction, self.program) {
                    self.add(register, Use { at, bits, guards: SmallVec::new() });
                }
            }
        }
        of_result
    }

    /// No compiler keeps an instruction whose result is unused, unless it does something else.
    fn is_for_its_effect(&self, compute: &Compute) -> bool {
        compute.operation == Operation::Unknown && self.used.of[compute.to] == 0
    }

    /// The uses of the value that the instruction `at` writes to `register`.
    fn take_uses(&mut self, register: Register, at: usize) -> Vec<Use> {
        if self.is_followed[register] && self.is_variable(register) {
            self.add_keeping(register, at);
        }
        std::mem::take(&mut self.uses[register])
    }

    /// A value may be put in a variable early, and replaced if the source turns out not to want it.
    /// It takes effect once no other write is ahead, or when a loop carries it on.
    fn add_keeping(&mut self, variable: Register, written_at: usize) {
        let (bits, last_writer) = (self.used.of[variable], self.last_writers[variable]);
        let kept = |at, guard: Option<Guard>| Use { at, bits, guards: guard.into_iter().collect() };
        if written_at == last_writer {
            return self.add(variable, kept(written_at, None));
        }
        for at in (written_at + 1..last_writer).take(FURTHEST_SEARCH) {
            let instruction = &self.program.instructions[at];
            if self.is_target[at] || instruction.written() == Some(variable) {
                return;
            }
            match *instruction {
                Instruction::Branch(branch) if branch.target <= at => {
                    return self.add(variable, kept(at, None));
                }
                Instruction::Branch(branch) if branch.target > last_writer => {
                    let guard = Guard { condition: branch.condition, when: branch.when };
                    self.add(variable, kept(at, Some(guard)));
                    // What the other arm uses as well is used either way.
                    let bits = self.bits_used_in(variable, self.runs[at + 1], &[]);
                    self.add(variable, Use { bits, ..kept(at, None) });
                }
                Instruction::Jump(target) if target <= at || target > last_writer => {
                    return self.add(variable, kept(at, None));
                }
                Instruction::Jump(_) => return,
                _ if instruction.ends_thread() => return,
                _ => {}
            }
        }
    }

    fn pass_to_inputs(&mut self, compute: &Compute, of_result: &Use) {
        let inputs = self.used.inputs(compute, of_result.bits);
        for (input, (register, bits)) in inputs.into_iter().enumerate() {
            let mut of_input = Use { bits, ..of_result.clone() };
            of_input.guards.extend(self.guard_of(compute, input));
            self.add(register, of_input);
        }
    }

    /// What has to hold for an input of `compute` to show in the result.
    fn guard_of(&self, compute: &Compute, input: usize) -> Option<Guard> {
        match (compute.operation, input) {
            (Operation::Select, 0 | 1) => {
                Some(Guard { condition: compute.from[2], when: input == 0 })
            }
            // These are `&&` and `||`, or a choice that is made with a mask.
            (Operation::And | Operation::Or, 0 | 1) => {
                let condition = compute.from[1 - input];
                let guard = Guard { condition, when: compute.operation == Operation::And };
                (compute.ty.bits == 1 || self.used.is_mask[condition]).then_some(guard)
            }
            _ => None,
        }
    }

    fn bits_used_in(&self, register: Register, run: usize, guards: &[Guard]) -> u64 {
        let is_wanted = |known: &&Use| self.runs[known.at] == run && known.guards[..] == *guards;
        self.uses[register].iter().find(is_wanted).map_or(0, |known| known.bits)
    }

    fn add(&mut self, register: Register, mut new: Use) {
        // A variable may have changed by the time that the guard is tested.
        let can_be_tested = new.guards.len() <= MOST_GUARDS
            && !new.guards.iter().any(|guard| self.is_variable(guard.condition));
        if new.bits == 0 || !self.is_followed[register] || !can_be_tested {
            return;
        }
        // What both arms of a choice use does not depend on it.
        if let Some((&last, others)) = new.guards.split_last() {
            let mut opposite = SmallVec::<[Guard; MOST_GUARDS]>::from(others);
            opposite.push(Guard { when: !last.when, ..last });
            let bits = new.bits & self.bits_used_in(register, self.runs[new.at], &opposite);
            self.add(register, Use { at: new.at, bits, guards: others.into() });
        }
        if self.is_variable(register) && self.uses[register].is_empty() {
            self.variables.push(register);
        }
        let (uses, runs) = (&mut self.uses[register], &self.runs);
        let is_alike = |known: &Use| runs[known.at] == runs[new.at] && known.guards == new.guards;
        if let Some(position) = uses.iter().position(is_alike) {
            let known = uses.remove(position);
            (new.at, new.bits) = (new.at.max(known.at), new.bits | known.bits);
        } else if uses.len() == MOST_USES {
            uses.remove(0);
        }
        uses.push(new);
    }

    fn is_variable(&self, register: Register) -> bool {
        self.used.writers[register] > 1
    }
}
