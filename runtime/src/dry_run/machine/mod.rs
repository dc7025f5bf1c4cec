//! Runs one thread of a launch on known and unknown integers.

mod loops;
mod stack;
pub(super) mod value;

use device_repr_ptx::Space;
use device_repr_ptx::analysis::Origins;
use device_repr_ptx::program::Register;
use loops::Loops;
use stack::Stack;
use value::{Kind, Place, Value, Window};

use super::launch::Launch;
use super::program::{
    AccessId, ArgumentRead, Compute, Instruction, Program, Region, Transfer, fixed,
};
use super::usage::{Origin, Thread, Usages, Witness};

/// The steps that all the threads of one dry run share. A step is about one instruction.
const LAUNCH_STEPS: usize = 120_000;
/// The steps that one thread may take, so that a long thread leaves some for the others.
const THREAD_STEPS: usize = 30_000;

pub(super) struct Machine<'a> {
    program: &'a Program,
    launch: &'a Launch,
    /// The registers as every thread finds them.
    initial: Vec<Value>,
    registers: Vec<Value>,
    stack: Stack,
    loops: Loops,
    steps: usize,
    pub seen: Observations,
}

/// What the threads that have run so far have shown.
#[derive(Debug, Default)]
pub(super) struct Observations {
    pub usages: Usages,
    /// Some accesses are passed over as uncertain. This is what their addresses may be derived from.
    pub uncertain: Origins,
    /// The reads of arguments through a computed address.
    pub indirect_reads: Vec<ArgumentRead>,
    /// Whether anything was computed from where a buffer is, beyond whether it is null.
    pub used_addresses: bool,
    pub ran_out_of_steps: bool,
    /// Whether a thread made a call that cannot be followed.
    pub lost_a_thread: bool,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, launch: &'a Launch) -> Self {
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
        let mut seen = Observations::default();
        for compute in &program.prologue {
            let value = evaluate(compute, &initial);
            seen.used_addresses |= matches!(value.kind, Kind::Mixed);
            initial[compute.to] = value;
        }
        Self {
            program,
            launch,
            registers: initial.clone(),
            initial,
            stack: Stack::default(),
            loops: Loops::default(),
            steps: 0,
            seen,
        }
    }

    /// Counts work towards the budget, and returns whether any of the budget is left.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.seen.ran_out_of_steps |= self.steps >= LAUNCH_STEPS;
        self.steps < LAUNCH_STEPS
    }

    /// Runs `thread` for as long as its path is certain, and records the accesses that it makes.
    pub fn run(&mut self, thread: Thread) {
        self.start(thread);
        let program = self.program;
        let instructions = program.instructions.as_slice();
        let last_step = LAUNCH_STEPS.min(self.steps + THREAD_STEPS);
        // A slice that is borrowed once is much faster than a `Vec` in a build that inlines nothing.
        let mut owned_registers = std::mem::take(&mut self.registers);
        let registers = owned_registers.as_mut_slice();
        let mut at = 0;
        while at < instructions.len() {
            if self.steps >= last_step {
                self.seen.ran_out_of_steps = true;
                break;
            }
            self.steps += 1;
            let mut next = at + 1;
            match &instructions[at] {
                Instruction::Compute(compute) => {
                    let value = evaluate(compute, registers);
                    self.seen.used_addresses |= matches!(value.kind, Kind::Mixed);
                    registers[compute.to] = value;
                }
                Instruction::Access(index) => {
                    self.access(*index, registers, &thread);
                }
                Instruction::Load(load) => {
                    registers[load.value] = self.load(load, registers[load.address]);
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
                    None => next = self.pass_over(&program.regions[branch.region], registers),
                },
                Instruction::Jump(target) => next = self.jump(at, *target, registers),
                Instruction::Exit => break,
                Instruction::Lost => {
                    self.seen.lost_a_thread = true;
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
    fn pass_over(&mut self, region: &Region, registers: &mut [Value]) -> usize {
        self.steps += region.written.len() / 4 + 4 * region.stores.len();
        self.seen.uncertain = self.seen.uncertain.with(region.origins);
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
                self.seen.indirect_reads.push(read);
                self.launch.read(read)
            }
            _ => Value::UNKNOWN,
        }
    }

    fn access(&mut self, index: AccessId, registers: &[Value], thread: &Thread) {
        let access = &self.program.accesses[index];
        let (base, size) = (registers[access.address], registers[access.size]);
        if !size.is_number()
            || !matches!(base.kind, Kind::Pointer(_) | Kind::Small(_) | Kind::Within(_))
        {
            self.seen.uncertain = self.seen.uncertain.with(access.origins);
            return;
        }
        let size = size.bits as u32;
        if size == 0 {
            return;
        }
        let mut address = base.bits.wrapping_add_signed(access.offset);
        let mut align = access.align;
        let origin = match (base.kind, access.space) {
            (Kind::Pointer(place) | Kind::Small(place), Space::Global | Space::Generic) => {
                Origin::Argument(place)
            }
            (Kind::Within(Window::Shared(variable)), Space::Shared | Space::Generic) => {
                // A shared address has 32 bits. Of the variable's own address, only its declared
                // alignment is known.
                address = address as i32 as u64;
                align = align.min(self.program.shared[usize::from(variable)].align as u64);
                Origin::Shared(variable)
            }
            _ => return,
        };
        let offset = address.wrapping_add_signed(access.unused) as i64;
        let witness =
            Witness { thread: *thread, offset, size, doubtful: access.doubtful, access: index };
        self.steps += 2 + self.seen.usages.len() / 8;
        let (usage, witness) =
            self.seen.usages.record(origin, witness, access.is_write, self.launch);
        if address & (align - 1) != 0 && usage.misaligned.is_none() {
            usage.misaligned = Some(witness);
        }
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
