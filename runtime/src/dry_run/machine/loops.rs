//! Skips to the last iterations of a long loop that does more than count.
//!
//! A trial runs one iteration with each register as a line: `value + slope * t`, where `t` counts
//! iterations from now. It narrows the range of `t` until no result wraps and no comparison changes
//! its outcome, so all those iterations take the same path. Whatever is not a line is unknown. If
//! each register ends on the line that it began on, one step further along, then by induction the
//! lines give the thread's real registers for every `t` in the range.

use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;

use super::Machine;
use super::compute::evaluate;
use super::value::{Kind, Value};
use crate::dry_run::program::{Compute, Instruction};

/// The iterations of a thread that run before a trial. The wait doubles after each trial that fails.
/// After one that succeeds, the next thread hardly waits.
const FIRST_WAIT: u32 = 4;
/// A trial costs about as much as running this many iterations.
const WORTH_SKIPPING: u64 = 8;
/// The most instructions in an iteration that a trial follows.
const LONGEST_ITERATION: usize = 2_000;
/// What an instruction counts for in a trial.
const TRIAL_STEPS: usize = 5;
/// The most times that a trial gives up some of its lines and tries the rest again.
const ROUNDS: usize = 4;

#[derive(Default)]
pub(super) struct Loops {
    /// In the order of their loops.
    waits: Vec<Wait>,
    trial: Trial,
}

impl Loops {
    /// How many loops the threads have met.
    pub fn len(&self) -> usize {
        self.waits.len()
    }

    pub fn start_thread(&mut self) {
        self.waits.iter_mut().for_each(|wait| wait.left = wait.length);
    }
}

/// The iterations of one loop between two trials: how many are `left`, out of `length`.
#[derive(Clone, Copy)]
struct Wait {
    /// The position of the loop's first instruction.
    top: usize,
    left: u32,
    length: u32,
}

#[derive(Default)]
struct Trial {
    /// The registers that the iteration writes. All others have the slope 0.
    lines: Vec<Line>,
    /// By register.
    has_line: Vec<bool>,
    /// By register.
    slopes: Vec<u64>,
    /// The greatest `t` for which all that the trial has computed holds.
    last: u64,
}

struct Line {
    register: Register,
    /// What the register held before the trial.
    original: Value,
    /// What it is supposed to hold at the top of the loop, for `t = 0`.
    start: Value,
    slope: u64,
}

impl Line {
    fn at(&self, t: u64) -> Value {
        Value { bits: self.start.bits.wrapping_add(self.slope.wrapping_mul(t)), ..self.start }
    }

    fn give_up(&mut self) {
        self.start = Value::UNKNOWN;
        self.slope = 0;
    }
}

impl Machine<'_> {
    /// Called each time that the thread goes back to the instruction `top`.
    #[inline(never)]
    pub(super) fn skip_iterations_if_due(&mut self, top: usize, registers: &mut [Value]) {
        let waits = &mut self.loops.waits;
        let position =
            waits.binary_search_by_key(&top, |wait| wait.top).unwrap_or_else(|position| {
                waits.insert(position, Wait { top, left: FIRST_WAIT, length: FIRST_WAIT });
                position
            });
        self.steps += 1;
        waits[position].left -= 1;
        if waits[position].left == 0 {
            let has_skipped = self.try_to_skip(top, registers);
            let wait = &mut self.loops.waits[position];
            wait.length = if has_skipped { 1 } else { wait.length.saturating_mul(2) };
            wait.left = wait.length.max(FIRST_WAIT);
        }
    }

    #[inline(never)]
    fn try_to_skip(&mut self, top: usize, registers: &mut [Value]) -> bool {
        let mut trial = std::mem::take(&mut self.loops.trial);
        self.steps += (registers.len() - trial.slopes.len()) / 8;
        trial.has_line.resize(registers.len(), false);
        trial.slopes.resize(registers.len(), 0);
        let skipped = self.iterations_to_skip(top, &mut trial, registers);
        for line in trial.lines.drain(..) {
            registers[line.register] = skipped.map_or(line.original, |t| line.at(t));
            self.wraps.advance(line.register, line.slope, skipped.unwrap_or(0));
            trial.has_line[line.register] = false;
            trial.slopes[line.register] = 0;
        }
        self.loops.trial = trial;
        skipped.is_some()
    }

    /// How many iterations can be skipped, if the trial proves its lines.
    fn iterations_to_skip(
        &mut self,
        top: usize,
        trial: &mut Trial,
        registers: &mut [Value],
    ) -> Option<u64> {
        // The first iteration only suggests the slopes.
        self.iterate(top, trial, registers)?;
        for line in &mut trial.lines {
            let end = registers[line.register];
            if end.kind == line.start.kind {
                line.slope = end.bits.wrapping_sub(line.start.bits);
            } else {
                line.give_up();
            }
        }
        for _ in 0..ROUNDS {
            self.iterate(top, trial, registers)?;
            let mut is_proved = true;
            for line in &mut trial.lines {
                let holds = registers[line.register] == line.at(1)
                    && trial.slopes[line.register] == line.slope;
                if !holds && line.start.kind != Kind::Unknown {
                    line.give_up();
                    is_proved = false;
                }
            }
            if is_proved {
                // The last iteration of the range still runs, so that its accesses are seen.
                return Some(trial.last);
            }
        }
        None
    }

    /// Runs from `top` until it is back there. `None` if it may not get back, or changes the stack.
    fn iterate(&mut self, top: usize, trial: &mut Trial, registers: &mut [Value]) -> Option<()> {
        trial.last = u64::MAX;
        for line in &trial.lines {
            registers[line.register] = line.start;
            trial.slopes[line.register] = line.slope;
        }
        self.steps += 2 * trial.lines.len();
        let program = self.program;
        let last_step = self.budget.min(self.steps + TRIAL_STEPS * LONGEST_ITERATION);
        let mut at = top;
        while self.steps < last_step {
            self.steps += TRIAL_STEPS;
            let mut next = at + 1;
            match program.instructions.get(at)? {
                Instruction::Compute(compute) => {
                    let value = evaluate(compute, registers);
                    self.reliance.on_addresses |= matches!(value.kind, Kind::Mixed);
                    match trial.slope_of(compute, value, registers) {
                        Some(slope) => trial.write(compute.to, value, slope, registers),
                        None => trial.write(compute.to, Value::UNKNOWN, 0, registers),
                    }
                }
                Instruction::Access(_) => {}
                Instruction::Load(load) => {
                    let value = if trial.slopes[load.address] == 0 {
                        self.load(load, registers[load.address])
                    } else {
                        Value::UNKNOWN
                    };
                    trial.write(load.value, value, 0, registers);
                }
                Instruction::Branch(branch) => {
                    let is_inner_loop = branch.target <= at && branch.target != top;
                    let is_steady = trial.slopes[branch.condition] == 0 && !is_inner_loop;
                    if is_steady && let Some(truth) = registers[branch.condition].truth() {
                        next = if truth == branch.when { branch.target } else { next };
                    } else {
                        let region = &program.regions[branch.region as usize];
                        if !region.stores.is_empty() {
                            return None;
                        }
                        self.steps += region.written.len();
                        for &register in &region.written {
                            trial.write(register, Value::UNKNOWN, 0, registers);
                        }
                        next = region.join;
                    }
                }
                Instruction::Jump(target) => next = *target,
                Instruction::Store(_)
                | Instruction::Exit
                | Instruction::Fail(_)
                | Instruction::Lost => return None,
            }
            if next == top {
                return Some(());
            }
            at = next;
        }
        None
    }
}

impl Trial {
    fn write(&mut self, register: Register, value: Value, slope: u64, registers: &mut [Value]) {
        if !self.has_line[register] {
            self.has_line[register] = true;
            let original = registers[register];
            self.lines.push(Line { register, original, start: original, slope: 0 });
        }
        registers[register] = value;
        self.slopes[register] = slope;
    }

    /// The slope of the `result` of `compute`, or `None` if it is not a line for long enough.
    fn slope_of(&mut self, compute: &Compute, result: Value, registers: &[Value]) -> Option<u64> {
        let [a, b, c] = compute.from;
        let (slope_a, slope_b, slope_c) = (self.slopes[a], self.slopes[b], self.slopes[c]);
        if slope_a == 0 && slope_b == 0 && slope_c == 0 {
            return Some(0);
        }
        if result.kind == Kind::Unknown || slope_c != 0 {
            return None;
        }
        let (a, b, c) = (registers[a], registers[b], registers[c]);
        let mut ty = compute.ty;
        let mut last = u64::MAX;
        let slope = match compute.operation {
            Operation::Copy | Operation::ChangeSpace => return Some(slope_a),
            Operation::Select => return Some(if c.truth()? { slope_a } else { slope_b }),
            Operation::Add => slope_a.wrapping_add(slope_b),
            Operation::Subtract => slope_a.wrapping_sub(slope_b),
            Operation::ShiftLeft if slope_b == 0 => slope_a.unbounded_shl(b.bits as u32),
            Operation::Multiply if slope_b == 0 => slope_a.wrapping_mul(b.bits),
            Operation::Multiply if slope_a == 0 => slope_b.wrapping_mul(a.bits),
            Operation::MultiplyWide if slope_a == 0 || slope_b == 0 => {
                let (moving, slope, factor) =
                    if slope_b == 0 { (a, slope_a, b) } else { (b, slope_b, a) };
                last = last_before_wrapping(ty, moving, slope);
                let slope = signed(ty, slope).wrapping_mul(ty.number(factor.bits));
                ty = ty.doubled();
                slope as u64
            }
            Operation::Convert(from) => {
                last = last_before_wrapping(from, a, slope_a);
                signed(from, slope_a) as u64
            }
            Operation::Compare(_) if a.is_exact() && b.is_exact() => {
                let gap = ty.number(a.bits) - ty.number(b.bits);
                last = last_with_same_sign(gap, signed(ty, slope_a) - signed(ty, slope_b))
                    .min(last_before_wrapping(ty, a, slope_a))
                    .min(last_before_wrapping(ty, b, slope_b));
                0
            }
            _ => return None,
        };
        last = last.min(last_before_wrapping(ty, result, slope));
        if last < WORTH_SKIPPING {
            return None;
        }
        self.last = self.last.min(last);
        Some(signed(ty, slope) as u64)
    }
}

/// The step up or down that adding `slope` makes in a value of type `ty`.
fn signed(ty: IntegerType, slope: u64) -> i128 {
    IntegerType::signed(ty.bits).number(slope)
}

/// The greatest `t` for which `value + slope * t` has not left the range of `ty`.
fn last_before_wrapping(mut ty: IntegerType, value: Value, slope: u64) -> u64 {
    // A distance within a window is signed, whatever the type of the instruction.
    ty.is_signed |= matches!(value.kind, Kind::Within(_));
    let (number, slope) = (ty.number(value.bits), signed(ty, slope));
    let room = if slope > 0 { ty.max() - number } else { number - ty.min() };
    (room as u64).checked_div(slope.unsigned_abs() as u64).unwrap_or(u64::MAX)
}

/// The greatest `t` for which `gap + slope * t` is still negative, zero or positive as `gap` is.
fn last_with_same_sign(gap: i128, slope: i128) -> u64 {
    if slope == 0 || gap.signum() == slope.signum() {
        return u64::MAX;
    }
    (gap.unsigned_abs() as u64).saturating_sub(1) / slope.unsigned_abs() as u64
}
