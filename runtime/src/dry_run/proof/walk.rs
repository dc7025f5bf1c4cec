//! Follows every path that the machine may take with some thread.

use device_repr_ptx::integer::Operation;
use device_repr_ptx::program::Register;
use smallvec::{SmallVec, smallvec};

use super::range::{Range, evaluate, narrowed};
use crate::check::geometry::Geometry;
use crate::dry_run::input::Input;
use crate::dry_run::machine::value::Kind;
use crate::dry_run::program::{Access, Branch, Compute, Instruction, Program, fixed};
use crate::dry_run::thread::WARP;

/// How many `and`s and `or`s a guard is followed through.
const GUARD_DEPTH: usize = 3;

pub(super) type Registers<'a> = Vec<Cell<'a>>;

/// Takes an access with its base and its greatest size. `None` gives the proof up.
pub(super) type Visit<'v> = dyn FnMut(&Access, Range, i64) -> Option<()> + 'v;

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub range: Range,
    /// The step that last wrote it.
    written_at: usize,
    /// What it was computed by, on every path.
    pub from: Option<&'a Compute>,
}

pub(super) struct Walk<'a> {
    pub program: &'a Program,
    steps: usize,
    budget: usize,
}

impl<'a> Walk<'a> {
    pub fn new(program: &'a Program, budget: usize) -> Self {
        Self { program, steps: 0, budget }
    }

    pub fn steps_left(&self) -> usize {
        self.budget.saturating_sub(self.steps)
    }

    /// The registers as the threads find them.
    pub fn prologue(&mut self, geometry: &Geometry, inputs: &[Input]) -> Option<Registers<'a>> {
        self.spend(
            self.program.prologue.len()
                + self.program.arguments.len()
                + self.program.registers.len() / 8,
        )?;
        let cell = |&value| Cell { range: Range::of(value), written_at: 0, from: None };
        let mut registers: Vec<_> = self.program.registers.iter().map(cell).collect();
        fixed::of_geometry(geometry, |register, value| {
            registers[register].range = Range::of(value)
        });
        let below = |size: u32| Range::numbers(0, i64::from(size) - 1);
        for axis in 0..3 {
            registers[fixed::THREAD_INDEX[axis]].range = below(geometry.block[axis]);
            registers[fixed::BLOCK_INDEX[axis]].range = below(geometry.grid[axis]);
        }
        registers[fixed::LANE].range = below(WARP);
        for &(register, read) in &self.program.arguments {
            let Input { value, spare, .. } =
                inputs[inputs.binary_search_by_key(&read, |input| input.read).ok()?];
            registers[register].range = match spare {
                0 => Range::of(value),
                _ => Range::numbers(value.bits as i64, (value.bits + spare) as i64),
            };
        }
        for compute in &self.program.prologue {
            self.compute(compute, &mut registers);
        }
        Some(registers)
    }

    pub fn all(&mut self, mut registers: Registers<'a>, visit: &mut Visit) -> Option<()> {
        self.until(0, self.program.instructions.len(), &mut registers, visit)
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        (self.steps < self.budget).then_some(())
    }

    /// Goes from the position `at` to `end`, which lies on every path from there.
    pub fn until(
        &mut self,
        mut at: usize,
        end: usize,
        registers: &mut Registers<'a>,
        visit: &mut Visit,
    ) -> Option<()> {
        while let Some(instruction) = self.program.instructions.get(at).filter(|_| at != end) {
            self.spend(1)?;
            at = match instruction {
                Instruction::Compute(compute) => {
                    self.compute(compute, registers);
                    at + 1
                }
                Instruction::Access(id) => {
                    // Finding its buffer takes longer where there are many.
                    self.spend(self.program.arguments.len() / 16)?;
                    let access = &self.program.accesses[*id];
                    let (base, size) =
                        (registers[access.address].range, registers[access.size].range);
                    if !base.is_none() && !size.is_none() && (size.low, size.high) != (0, 0) {
                        let is_plain = matches!(size.kind, Kind::Number)
                            && size.low >= 0
                            && size.high <= u32::MAX.into();
                        visit(access, base, is_plain.then_some(size.high)?)?;
                    }
                    at + 1
                }
                Instruction::Branch(branch) => self.branch(branch, at, registers, visit)?,
                Instruction::Jump(target) => *target,
                Instruction::Exit => break,
                Instruction::Load(_)
                | Instruction::Store(_)
                | Instruction::Fail(_)
                | Instruction::Lost => return None,
            };
        }
        Some(())
    }

    #[inline]
    fn compute(&self, compute: &'a Compute, registers: &mut [Cell<'a>]) {
        let [a, b, c] = compute.from;
        let range = evaluate(
            compute.operation,
            compute.ty,
            [&registers[a].range, &registers[b].range, &registers[c].range],
        );
        registers[compute.to] = Cell { range, written_at: self.steps, from: Some(compute) };
    }

    /// Returns where the threads go on.
    fn branch(
        &mut self,
        branch: &Branch,
        at: usize,
        registers: &mut Registers<'a>,
        visit: &mut Visit,
    ) -> Option<usize> {
        let condition = registers[branch.condition].range;
        let (may_jump, may_stay) = (condition.may_be(branch.when), condition.may_be(!branch.when));
        if may_jump
            && branch.target <= at
            && self.finish_counted_loop(branch, at, registers, visit)?
        {
            return Some(at + 1);
        }
        if may_jump != may_stay {
            return Some(if may_jump { branch.target } else { at + 1 });
        }
        let region = &self.program.regions[branch.region as usize];
        let arms = [(branch.target, branch.when), (at + 1, !branch.when)];
        let ends_at =
            |at: usize| matches!(self.program.instructions.get(at), None | Some(Instruction::Exit));
        if may_jump && let Some(ending) = arms.iter().position(|&(start, _)| ends_at(start)) {
            let (start, truth) = arms[1 - ending];
            assume(branch.condition, truth, registers, GUARD_DEPTH);
            return Some(start);
        }

        self.spend(1 + region.written.len() / 2)?;
        let mut at_join: SmallVec<[Range; 32]> = smallvec![Range::NONE; region.written.len()];
        for (start, truth) in arms.into_iter().filter(|_| may_jump) {
            let after = if start == region.join {
                &*registers
            } else {
                self.spend(2 + registers.len() / 16)?;
                let mut arm = registers.clone();
                assume(branch.condition, truth, &mut arm, GUARD_DEPTH);
                self.until(start, region.join, &mut arm, visit)?;
                &{ arm }
            };
            for (range, &register) in at_join.iter_mut().zip(&region.written) {
                *range = range.or(after[register].range);
            }
        }
        for (range, &register) in at_join.into_iter().zip(&region.written) {
            registers[register] = Cell { range, written_at: self.steps, from: None };
        }
        Some(region.join)
    }
}

/// Narrows the registers to the threads in which the predicate `condition` is known to be `truth`.
pub(super) fn assume(condition: Register, truth: bool, registers: &mut [Cell], depth: usize) {
    let Cell { written_at, from: Some(compute), .. } = registers[condition] else { return };
    let [a, b, _] = compute.from;
    if depth == 0 || registers[a].written_at >= written_at || registers[b].written_at >= written_at
    {
        return;
    }
    match (compute.operation, compute.ty.bits, truth) {
        (Operation::Compare(how), ..) => {
            let operands =
                registers[a].range.read(compute.ty).zip(registers[b].range.read(compute.ty));
            if let Some(ranges) = operands.and_then(|(a, b)| narrowed(how, truth, a, b)) {
                // A constant is shared with other instructions, which may read it in another type.
                for (register, range) in [(a, ranges.0), (b, ranges.1)] {
                    if registers[register].range.single().is_none() {
                        registers[register].range = range;
                    }
                }
            }
        }
        (Operation::And, 1, true) | (Operation::Or, 1, false) => {
            assume(a, truth, registers, depth - 1);
            assume(b, truth, registers, depth - 1);
        }
        (Operation::Xor, 1, _) if !registers[b].range.may_be(false) => {
            assume(a, !truth, registers, depth - 1)
        }
        _ => {}
    }
}
