//! Runs one thread of a launch on known and unknown integers.
//!
//! | The kernel has | The machine |
//! |---|---|
//! | integer and predicate arithmetic | Computes it with the device's wrapping. A division by zero is unknown. |
//! | a load from global, shared or constant memory | Checks its address, and gets an unknown value. |
//! | a float, a shuffle, a vote, or any instruction that is not modelled | Makes its results unknown. |
//! | a local variable, as `-G` builds have | Remembers it until something may have overwritten it. |
//! | a branch or a predicate on an unknown value | Goes on from where both arms meet, with all that either may write unknown. |
//! | such a branch that may lead to `return`, `trap`, a failed `assert` or a loop with no exit | Stops the thread. |
//! | a `trap` or a failed `assert` that the thread certainly reaches | Reports `failed-assert`. |
//! | a loop whose exit depends on data | Assumes that the loop ends, and goes on after it. |
//! | a long counted loop | Proves that its iterations take one path, and skips to the last. |

mod access;
mod compute;
mod counting;
pub(super) mod events;
mod loops;
mod stack;
pub(super) mod value;
pub(super) mod wraps;

use compute::compute_while_quick;
use counting::Counting;
use device_repr_ptx::Space;
use device_repr_ptx::program::Register;
use events::{Events, Failed, Unknown};
use loops::Loops;
use stack::Stack;
use value::{Kind, Place, Value, Window};
use wraps::Wraps;

use super::launch::Launch;
use super::program::{ArgumentRead, Branch, Failure, Instruction, Program, Transfer, fixed};
use super::thread::{Thread, WARP};
use super::usage::Usages;

/// One thread may take this share of all the steps, so that a long one leaves some for the others.
const THREAD_SHARE: usize = 4;
/// A position past the last instruction.
const END: usize = usize::MAX;

pub(super) struct Machine<'a> {
    program: &'a Program,
    launch: &'a Launch,
    /// The registers as every thread finds them.
    initial: Vec<Value>,
    registers: Vec<Value>,
    initial_wraps: Wraps,
    wraps: Wraps,
    stack: Stack,
    counting: Counting,
    loops: Loops,
    /// A step is about one instruction.
    steps: usize,
    budget: usize,
    pub usages: Usages,
    pub events: Events,
    pub reliance: Reliance,
}

/// What the threads have used of a launch, beside its geometry and the program's `arguments`.
#[derive(Debug, Default)]
pub(super) struct Reliance {
    /// The reads of arguments through a computed address.
    pub indirect_reads: Vec<ArgumentRead>,
    /// Whether anything was computed from where a buffer is, beyond whether it is null.
    pub on_addresses: bool,
}

impl<'a> Machine<'a> {
    /// All the threads that it runs share a `budget` of steps.
    pub fn new(program: &'a Program, launch: &'a Launch, budget: usize) -> Self {
        let mut initial = program.registers.clone();
        fixed::of_geometry(&launch.geometry, |register, value| initial[register] = value);
        for &(register, read) in &program.arguments {
            initial[register] = launch.read(read);
        }
        let mut machine = Self {
            program,
            launch,
            initial: Vec::new(),
            registers: Vec::new(),
            initial_wraps: Wraps::default(),
            wraps: Wraps::default(),
            stack: Stack::default(),
            counting: Counting::Unused,
            loops: Loops::default(),
            steps: Self::steps_to_start(program),
            budget,
            usages: Usages::default(),
            events: Events::default(),
            reliance: Reliance::default(),
        };
        for compute in &program.prologue {
            machine.compute(compute, &mut initial);
        }
        Self {
            registers: initial.clone(),
            initial,
            initial_wraps: machine.wraps.clone(),
            ..machine
        }
    }

    /// What it takes to make a machine for `program`, and to read its arguments.
    pub fn steps_to_start(program: &Program) -> usize {
        4 * program.prologue.len() + 16 * program.arguments.len() + program.registers.len() / 2
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Counts work towards the budget, and returns whether any of the budget is left.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.events.ran_out_of_steps |= self.steps >= self.budget;
        self.steps < self.budget
    }

    /// Runs `thread` for as long as its path is certain, and records the accesses that it makes.
    pub fn run(&mut self, thread: Thread) {
        self.run_once(thread);
        if self.wraps.is_active() && self.counting == Counting::Used {
            self.counting = Counting::Off;
            self.run_once(thread);
        }
    }

    fn run_once(&mut self, thread: Thread) {
        self.start(thread);
        let instructions = self.program.instructions.as_slice();
        let last_step = self.budget.min(self.steps + self.budget / THREAD_SHARE);
        // A slice that is borrowed once is much faster than a `Vec` in a build that inlines nothing.
        let mut owned_registers = std::mem::take(&mut self.registers);
        let registers = owned_registers.as_mut_slice();
        let mut at = 0;
        while let Some(instruction) = instructions.get(at) {
            if self.steps >= last_step {
                self.events.ran_out_of_steps = true;
                break;
            }
            if let Instruction::Compute(_) = instruction
                && !self.wraps.is_active()
            {
                let allowed =
                    &instructions[at..instructions.len().min(at + last_step - self.steps)];
                let done = compute_while_quick(allowed, registers);
                (at, self.steps) = (at + done, self.steps + done);
            }
            let Some(instruction) = instructions.get(at) else { break };
            at = self.step(instruction, at, registers, &thread);
        }
        self.registers = owned_registers;
    }

    /// Returns the position of the next instruction.
    #[inline(always)]
    fn step(
        &mut self,
        instruction: &Instruction,
        at: usize,
        registers: &mut [Value],
        thread: &Thread,
    ) -> usize {
        self.steps += 1;
        match instruction {
            Instruction::Compute(compute) => {
                self.steps += if self.wraps.is_active() { 6 } else { 3 };
                self.compute(compute, registers);
            }
            Instruction::Access(id) => {
                self.steps += 3 + self.usages.all.len() / 6;
                self.access(*id, registers, thread);
            }
            Instruction::Load(load) => {
                registers[load.value] = self.load(load, registers[load.address]);
                self.wraps.forget(load.value);
            }
            Instruction::Store(store) => {
                self.steps += self.stack.steps_to_store();
                self.stack.store(store, registers[store.address], registers[store.value]);
            }
            Instruction::Branch(branch) => match registers[branch.condition].truth() {
                Some(truth) if truth == branch.when => {
                    if branch.target <= at
                        && let Some(counted) = &self.program.regions[branch.region as usize].counted
                        && self.skip_counted(counted, registers).is_some()
                    {
                        return branch.target;
                    }
                    return self.jump(at, branch.target, registers);
                }
                Some(_) => {}
                None => return self.pass_over(branch, registers),
            },
            Instruction::Jump(target) => return self.jump(at, *target, registers),
            Instruction::Exit => return END,
            Instruction::Fail(Failure { assertion, line }) => {
                let assertion = assertion.map(|all| all.map(|one| registers[one]));
                self.events.failure.get_or_insert(Failed {
                    thread: *thread,
                    assertion,
                    line: *line,
                });
                return END;
            }
            Instruction::Lost => {
                self.events.lost_a_thread = true;
                return END;
            }
        }
        at + 1
    }

    fn start(&mut self, thread: Thread) {
        self.steps += 8 + self.initial.len() / 4 + self.loops.len() / 4 + self.usages.all.len() / 2;
        self.stack.clear();
        self.wraps.reset(&self.initial_wraps);
        self.usages.start_thread();
        self.loops.start_thread();
        self.registers.copy_from_slice(&self.initial);
        set_three(&mut self.registers, fixed::THREAD_INDEX, thread.index());
        set_three(&mut self.registers, fixed::BLOCK_INDEX, thread.block());
        self.registers[fixed::LANE] =
            Value::number((thread.rank(self.launch.geometry.block) % WARP).into());
    }

    #[inline(always)]
    fn jump(&mut self, from: usize, target: usize, registers: &mut [Value]) -> usize {
        if target <= from {
            self.skip_iterations_if_due(target, registers);
        }
        target
    }

    /// Goes on from where the arms of a branch meet, knowing nothing that either may have changed.
    #[inline(never)]
    fn pass_over(&mut self, branch: &Branch, registers: &mut [Value]) -> usize {
        let region = &self.program.regions[branch.region as usize];
        self.steps +=
            2 + region.written.len() / 4 + self.stack.steps_to_store() * region.stores.len();
        self.events.doubt(region.origins, Unknown::Branch, branch.line);
        for &register in &region.written {
            registers[register] = Value::UNKNOWN;
        }
        for store in &region.stores {
            self.stack.store(store, registers[store.address], Value::UNKNOWN);
        }
        region.join
    }

    #[inline(never)]
    fn load(&mut self, load: &Transfer, address: Value) -> Value {
        self.steps += 4;
        let offset = address.bits.wrapping_add_signed(load.offset);
        match (address.kind, load.space) {
            (Kind::Within(Window::Stack { .. }), Space::Local | Space::Generic) => {
                self.stack.load(offset, load.ty)
            }
            (Kind::Within(Window::Parameter(parameter)), Space::Parameter | Space::Generic) => {
                let Some(place) = Place::new(parameter.into(), offset) else {
                    return Value::UNKNOWN;
                };
                let read = ArgumentRead { place, ty: load.ty };
                self.steps += 8;
                self.reliance.indirect_reads.push(read);
                self.launch.read(read)
            }
            _ => Value::UNKNOWN,
        }
    }
}

fn set_three(registers: &mut [Value], axes: [Register; 3], [x, y, z]: [u32; 3]) {
    registers[axes[0]] = Value::number(x as u64);
    registers[axes[1]] = Value::number(y as u64);
    registers[axes[2]] = Value::number(z as u64);
}
