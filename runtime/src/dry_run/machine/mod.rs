//! Runs one thread of a launch on known and unknown integers.

pub(super) mod events;
mod loops;
mod stack;
pub(super) mod value;
mod wraps;

use device_repr_ptx::Space;
use device_repr_ptx::program::Register;
use events::{Events, Failed, Unknown};
use loops::Loops;
use stack::Stack;
use value::{Kind, Place, Value, Window};
use wraps::Wraps;

use super::launch::Launch;
use super::program::{
    Access, AccessId, ArgumentRead, Branch, Compute, Instruction, Program, Transfer, fixed,
};
use super::thread::Thread;
use super::usage::{Origin, Usages, Witness};

/// One thread may take this share of all the steps, so that a long one leaves some for the others.
const THREAD_SHARE: usize = 4;

pub(super) struct Machine<'a> {
    program: &'a Program,
    launch: &'a Launch,
    /// The registers as every thread finds them.
    initial: Vec<Value>,
    registers: Vec<Value>,
    initial_wraps: Wraps,
    wraps: Wraps,
    stack: Stack,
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
        initial[fixed::DYNAMIC_SHARED] = Value::number(launch.geometry.dynamic_shared.into());
        set_three(&mut initial, fixed::BLOCK_SIZE, launch.geometry.block);
        set_three(&mut initial, fixed::GRID_SIZE, launch.geometry.grid);
        if let Some(cluster) = launch.geometry.cluster {
            set_three(&mut initial, fixed::CLUSTER_SIZE, cluster);
        }
        for &(register, read) in &program.arguments {
            initial[register] = launch.read(read);
        }
        let (mut reliance, mut wraps) = (Reliance::default(), Wraps::default());
        for compute in &program.prologue {
            let value = evaluate(compute, &initial);
            reliance.on_addresses |= matches!(value.kind, Kind::Mixed);
            wraps.follow(compute, value, &initial);
            initial[compute.to] = value;
        }
        Self {
            program,
            launch,
            registers: initial.clone(),
            initial_wraps: wraps.clone(),
            wraps,
            stack: Stack::default(),
            loops: Loops::default(),
            steps: program.prologue.len() + initial.len() / 4,
            initial,
            budget,
            usages: Usages::default(),
            events: Events::default(),
            reliance,
        }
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
        self.start(thread);
        let instructions = self.program.instructions.as_slice();
        let last_step = self.budget.min(self.steps + self.budget / THREAD_SHARE);
        // A slice that is borrowed once is much faster than a `Vec` in a build that inlines nothing.
        let mut owned_registers = std::mem::take(&mut self.registers);
        let registers = owned_registers.as_mut_slice();
        let mut at = 0;
        while at < instructions.len() {
            if self.steps >= last_step {
                self.events.ran_out_of_steps = true;
                break;
            }
            self.steps += 1;
            let mut next = at + 1;
            match &instructions[at] {
                Instruction::Compute(compute) => {
                    let value = evaluate(compute, registers);
                    self.reliance.on_addresses |= matches!(value.kind, Kind::Mixed);
                    self.wraps.follow(compute, value, registers);
                    registers[compute.to] = value;
                }
                Instruction::Access(index) => self.access(*index, registers, &thread),
                Instruction::Load(load) => {
                    registers[load.value] = self.load(load, registers[load.address]);
                    self.wraps.forget(load.value);
                }
                Instruction::Store(store) => {
                    self.steps += 3;
                    self.stack.store(store, registers[store.address], registers[store.value]);
                }
                Instruction::Branch(branch) => match registers[branch.condition].truth() {
                    Some(truth) if truth == branch.when => {
                        next = self.jump(at, branch.target, registers);
                    }
                    Some(_) => {}
                    None => next = self.pass_over(branch, registers),
                },
                Instruction::Jump(target) => next = self.jump(at, *target, registers),
                Instruction::Exit => break,
                Instruction::Fail(failure) => {
                    let assertion = failure.assertion.map(|all| all.map(|one| registers[one]));
                    self.events.failure.get_or_insert(Failed {
                        thread,
                        assertion,
                        line: failure.line,
                    });
                    break;
                }
                Instruction::Lost => {
                    self.events.lost_a_thread = true;
                    break;
                }
            }
            at = next;
        }
        self.registers = owned_registers;
    }

    fn start(&mut self, thread: Thread) {
        self.steps += 8 + self.initial.len() / 16;
        self.stack.clear();
        self.wraps.reset(&self.initial_wraps);
        self.usages.start_thread();
        self.registers.copy_from_slice(&self.initial);
        set_three(&mut self.registers, fixed::THREAD_INDEX, thread.index());
        set_three(&mut self.registers, fixed::BLOCK_INDEX, thread.block());
        self.registers[fixed::LANE] = Value::number(thread.lane(self.launch.geometry.block).into());
    }

    #[inline(always)]
    fn jump(&mut self, from: usize, target: usize, registers: &mut [Value]) -> usize {
        if target <= from {
            self.skip_iterations_if_due(target, registers);
        }
        target
    }

    /// Goes on from where the arms of a branch meet, knowing nothing that either may have changed.
    fn pass_over(&mut self, branch: &Branch, registers: &mut [Value]) -> usize {
        let region = &self.program.regions[branch.region as usize];
        self.steps += region.written.len() / 4 + 4 * region.stores.len();
        self.events.doubt(region.origins, Unknown::Branch, branch.line);
        for &register in &region.written {
            registers[register] = Value::UNKNOWN;
        }
        for store in &region.stores {
            self.stack.store(store, registers[store.address], Value::UNKNOWN);
        }
        region.join
    }

    fn load(&mut self, load: &Transfer, address: Value) -> Value {
        self.steps += 3;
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
                self.reliance.indirect_reads.push(read);
                self.launch.read(read)
            }
            _ => Value::UNKNOWN,
        }
    }

    fn access(&mut self, index: AccessId, registers: &[Value], thread: &Thread) {
        let access = &self.program.accesses[index];
        let (base, size) = (registers[access.address], registers[access.size]);
        let size = match (base.kind, u32::try_from(size.bits).ok().filter(|_| size.is_number())) {
            (_, Some(0)) => return,
            (Kind::Unknown, _) => return self.doubt(access, Unknown::Address),
            (Kind::Number | Kind::Mixed, _) => return self.doubt(access, Unknown::Origin),
            (_, None) => return self.doubt(access, Unknown::Size),
            (_, Some(size)) => size,
        };
        let address = base.bits.wrapping_add_signed(access.offset);
        let (origin, offset, is_misaligned) = match (base.kind, access.space, base.variable()) {
            (Kind::Pointer(place) | Kind::Small(place), Space::Global | Space::Generic, _) => {
                (Origin::Argument(place), address as i64, address & (access.align - 1) != 0)
            }
            (_, space, Some(index)) => {
                let variable = &self.program.variables[usize::from(index)];
                let offset = variable.offset_of(address);
                let is_misaligned = variable.misaligns(offset, access.align);
                // A debug build has hundreds of frames, so only their faults are kept.
                let is_right_in_frame = variable.space == Space::Local
                    && variable.always_holds(offset.wrapping_add(access.unused), size.into())
                    && !is_misaligned;
                if is_right_in_frame || (space != Space::Generic && space != variable.space) {
                    return;
                }
                (Origin::Variable(index), offset, is_misaligned)
            }
            _ => return,
        };
        let offset = offset.wrapping_add(access.unused);
        let witness =
            Witness { thread: *thread, offset, size, doubtful: access.doubtful, access: index };
        self.steps += 2 + self.usages.all.len() / 8;
        let Some((usage, witness)) =
            self.usages.record(origin, witness, access.is_write, self.launch)
        else {
            return;
        };
        if is_misaligned && usage.misaligned.is_none() {
            usage.misaligned = Some(witness);
        }
        if let Some(shortfall) = self.wraps.shortfall(access.address, base) {
            usage.include_wrapped(witness, shortfall);
        }
    }

    fn doubt(&mut self, access: &Access, unknown: Unknown) {
        self.events.doubt(access.origins, unknown, access.line);
    }
}

#[inline(always)]
fn evaluate(compute: &Compute, registers: &[Value]) -> Value {
    let [a, b, c] = compute.from;
    value::evaluate(compute.operation, compute.ty, registers[a], registers[b], registers[c])
}

fn set_three(registers: &mut [Value], axes: [Register; 3], [x, y, z]: [u32; 3]) {
    registers[axes[0]] = Value::number(x as u64);
    registers[axes[1]] = Value::number(y as u64);
    registers[axes[2]] = Value::number(z as u64);
}
