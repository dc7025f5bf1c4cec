//! A kernel in the form that the machine runs: a few kinds of instruction over numbered registers.
//!
//! Calls are inlined, a predicated instruction is a branch around it, and every operand is a
//! register. Constants, arguments and the thread's index are in registers before the thread starts.

use std::collections::HashMap;
use std::ops::Range;

use device_repr_ptx::analysis::Origins;
use device_repr_ptx::integer::{IntegerType, Operation};
use device_repr_ptx::program::Register;
use device_repr_ptx::{Space, index_type};

use super::counted_loop::CountedLoop;
use super::lines::Line;
use super::machine::value::{Place, Value};
use super::variable::Variable;

/// The registers that mean the same in every program.
pub(super) mod fixed {
    use super::{Register, Value};
    use crate::check::geometry::Geometry;

    /// Never written, so it stands for any operand that is not modelled.
    pub const UNKNOWN: Register = Register::new(0);
    /// Also fills the operands that an operation does not have.
    pub const ZERO: Register = Register::new(1);
    pub const DYNAMIC_SHARED: Register = Register::new(2);
    pub const BLOCK_SIZE: [Register; 3] = axes_from(3);
    pub const GRID_SIZE: [Register; 3] = axes_from(6);
    pub const CLUSTER_SIZE: [Register; 3] = axes_from(9);
    /// From here on they differ between threads.
    pub const THREAD_INDEX: [Register; 3] = axes_from(12);
    pub const BLOCK_INDEX: [Register; 3] = axes_from(15);
    pub const LANE: Register = Register::new(18);
    pub const COUNT: usize = 19;

    /// Gives `set` each register that follows from `geometry`, with its value.
    pub fn of_geometry(geometry: &Geometry, mut set: impl FnMut(Register, Value)) {
        let &Geometry { grid, block, cluster, dynamic_shared } = geometry;
        set(DYNAMIC_SHARED, Value::number(dynamic_shared.into()));
        for axis in 0..3 {
            set(BLOCK_SIZE[axis], Value::number(block[axis].into()));
            set(GRID_SIZE[axis], Value::number(grid[axis].into()));
            set(
                CLUSTER_SIZE[axis],
                cluster.map_or(Value::UNKNOWN, |size| Value::number(size[axis].into())),
            );
        }
    }

    const fn axes_from(x: usize) -> [Register; 3] {
        [Register::new(x), Register::new(x + 1), Register::new(x + 2)]
    }
}

index_type! {
    /// One of [`Program::accesses`].
    pub(super) struct AccessId;
}

#[derive(Clone, Default)]
pub(super) struct Program {
    /// What each register holds at first, apart from the fixed ones and `arguments`.
    pub registers: Vec<Value>,
    /// The register of each constant, until pruning renumbers them.
    pub constants: HashMap<Value, Register>,
    pub arguments: Vec<(Register, ArgumentRead)>,
    /// What is the same in every thread, and so is computed once for a launch.
    pub prologue: Vec<Compute>,
    /// A thread ends when it goes past the last one.
    pub instructions: Vec<Instruction>,
    pub accesses: Vec<Access>,
    pub regions: Vec<Region>,
    pub variables: Vec<Variable>,
    /// By dimension: whether a branch depends on a block's index, and nothing on the grid's size.
    pub has_guard: [bool; 3],
    /// Whether an index goes through an `xor` or the like, so that lanes may be permuted.
    pub scrambles: bool,
    /// The same without its accesses to the variables that follow only the block, if it has any. It
    /// serves a launch whose block has been dry-run before.
    pub for_known_block: Option<Box<Program>>,
    /// The source file of the kernel, if the PTX has line information.
    pub file: Option<String>,
    /// The kernel's `.reqntid`.
    pub required_block: Option<[u32; 3]>,
}

impl Program {
    pub fn new() -> Self {
        let mut registers = vec![Value::UNKNOWN; fixed::COUNT];
        registers[fixed::ZERO] = Value::number(0);
        let constants = [fixed::UNKNOWN, fixed::ZERO].map(|fixed| (registers[fixed], fixed)).into();
        Self { registers, constants, ..Self::default() }
    }

    pub fn new_register(&mut self) -> Register {
        Register::push(&mut self.registers, Value::UNKNOWN)
    }

    pub fn constant(&mut self, value: Value) -> Register {
        *self.constants.entry(value).or_insert_with(|| Register::push(&mut self.registers, value))
    }

    pub fn source(&self, line: Line) -> Option<String> {
        line.source(self.file.as_deref())
    }

    /// By position, up to the end: whether a thread can get there from elsewhere than the one before.
    pub fn targets(&self) -> Vec<bool> {
        let mut is_target = vec![false; self.instructions.len() + 1];
        for (at, mut instruction) in self.instructions.iter().copied().enumerate() {
            if let Some(&mut target) = instruction.target_mut() {
                is_target[target] |= target != at + 1;
            }
        }
        is_target
    }

    /// By register: how many instructions write it.
    pub fn writers(&self) -> Vec<u32> {
        let mut writers = vec![0; self.registers.len()];
        for register in self.instructions.iter().filter_map(Instruction::written) {
            writers[register] += 1;
        }
        writers
    }
}

/// Why a body cannot be made into a program.
#[derive(Clone, Debug)]
pub(super) struct Unreadable(pub String);

impl From<device_repr_ptx::Error> for Unreadable {
    fn from(error: device_repr_ptx::Error) -> Self {
        Self(error.to_string())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Instruction {
    Compute(Compute),
    /// Touches memory that is checked.
    Access(AccessId),
    /// Gets a value from the stack or the parameters. From any other memory it gets an unknown one.
    Load(Transfer),
    /// Puts a value on the stack, if that is where the address may point.
    Store(Transfer),
    Branch(Branch),
    Jump(usize),
    /// The thread ends, by `exit` or by returning from the kernel.
    Exit,
    /// The whole launch ends, by `trap` or by a failed `assert`.
    Fail(Failure),
    /// The thread goes where it cannot be followed, and may never come back.
    Lost,
}

impl Instruction {
    /// An instruction for position `at` that does nothing.
    pub fn nothing(at: usize) -> Self {
        Self::Jump(at + 1)
    }

    pub fn target_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Branch(Branch { target, .. }) | Self::Jump(target) => Some(target),
            _ => None,
        }
    }

    pub fn ends_thread(&self) -> bool {
        matches!(self, Self::Exit | Self::Fail(_) | Self::Lost)
    }

    /// The register that it writes, if any.
    pub fn written(&self) -> Option<Register> {
        match self {
            Self::Compute(compute) => Some(compute.to),
            Self::Load(load) => Some(load.value),
            _ => None,
        }
    }

    pub fn for_each_input(
        &mut self,
        accesses: &mut [Access],
        mut visit: impl FnMut(&mut Register),
    ) {
        match self {
            Self::Compute(compute) => compute.from.iter_mut().for_each(visit),
            Self::Access(index) => {
                visit(&mut accesses[*index].address);
                visit(&mut accesses[*index].size);
            }
            Self::Load(load) => visit(&mut load.address),
            Self::Store(store) => {
                visit(&mut store.address);
                visit(&mut store.value);
            }
            Self::Branch(branch) => visit(&mut branch.condition),
            Self::Fail(failure) => failure.assertion.iter_mut().flatten().for_each(visit),
            Self::Jump(_) | Self::Exit | Self::Lost => {}
        }
    }
}

/// `to = operation(from)`, in the type `ty`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Compute {
    pub operation: Operation,
    pub ty: IntegerType,
    pub to: Register,
    pub from: [Register; 3],
}

impl Compute {
    /// Makes `to` unknown. It may still be derived from `from`, as the result of a shuffle is.
    pub fn unknown(to: Register, from: Register) -> Self {
        let from = [from, fixed::ZERO, fixed::ZERO];
        Self { operation: Operation::Unknown, ty: IntegerType::U64, to, from }
    }
}

/// The move of one value between the register `value` and the memory at `address + offset`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub space: Space,
    pub address: Register,
    pub offset: i64,
    pub ty: IntegerType,
    pub value: Register,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Branch {
    pub condition: Register,
    /// The value of the condition for which the branch is taken.
    pub when: bool,
    /// A position among the instructions.
    pub target: usize,
    /// An index into [`Program::regions`].
    pub region: u32,
    pub line: Line,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    /// What an `assert` passes on: the addresses of its condition and of its file's name, and its line.
    pub assertion: Option<[Register; 3]>,
    pub line: Line,
}

/// A read or a write at `address + offset`, whose bounds and alignment are checked. It moves no
/// value; a [`Transfer`] beside it does that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub space: Space,
    pub is_write: bool,
    pub address: Register,
    pub offset: i64,
    /// Holds the number of bytes, which for a copy is known only when it runs.
    pub size: Register,
    pub align: u64,
    /// The bytes at the start of a widened load that are left out.
    pub unused: i64,
    /// How much later than that the source's own read may start.
    pub doubtful: u8,
    pub origins: Origins,
    pub line: Line,
}

impl Access {
    /// No access needs more alignment than this.
    pub const MAX_ALIGN: u64 = 32;
}

/// Everything between a branch and the instruction where its two arms meet again.
#[derive(Clone, Default)]
pub(super) struct Region {
    /// Where the arms meet. It is past the last instruction if the thread may end before they do.
    pub join: usize,
    /// From its first instruction to its last.
    pub span: Range<usize>,
    pub written: Vec<Register>,
    pub stores: Vec<Transfer>,
    /// The loop that the branch closes, if it only counts.
    pub counted: Option<CountedLoop>,
    /// What the addresses of its accesses may be derived from.
    pub origins: Origins,
}

/// An `ld.param` of the kernel's own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ArgumentRead {
    pub place: Place,
    pub ty: IntegerType,
}
