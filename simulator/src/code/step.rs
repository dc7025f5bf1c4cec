//! What the executor runs. An instruction becomes one step or a few, with all its names resolved.

use device_repr_ptx::integer::IntegerType;
use device_repr_ptx::{Space, index_type};

use super::lines::Line;
use crate::arithmetic::Calculation;
use crate::matrix::{Product, Transfer};
use crate::race::Scope;

index_type! {
    /// A register of the running function. Registers that are never live together share one.
    pub struct Slot;
}
index_type! {
    /// One of [`Code::constants`](super::Code::constants).
    pub struct Constant;
}
index_type! {
    /// One of [`Code::functions`](super::Code::functions).
    pub struct Callee;
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Slot(Slot),
    Constant(Constant),
}

pub struct Step {
    /// It runs in the lanes where the predicate has this value.
    pub guard: Option<(Source, bool)>,
    pub action: Action,
    pub line: Option<Line>,
    /// Where its instruction begins in the module's text.
    pub text_offset: usize,
    /// Whether its result is an accumulator that has no start, or is computed from one.
    pub lacks_start: bool,
}

pub enum Action {
    Calculate {
        to: Slot,
        inputs: [Source; 4],
        calculation: Calculation,
    },
    Special {
        to: Slot,
        which: Special,
    },

    Load(Box<Load>),
    Store(Box<Store>),
    Atomic(Box<Atomic>),
    Fence(Scope),
    Copy(Box<AsyncCopy>),
    CommitCopies(Groups),
    /// Waits for all but so many of the `latest` groups, or only until they have read their sources.
    AwaitCopies {
        groups: Groups,
        latest: u32,
        only_reads: bool,
    },
    MBarrier(Box<MBarrier>),

    /// To a position among the function's steps.
    Jump(usize),
    JumpBy {
        index: Source,
        targets: Vec<usize>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    /// Makes the frame `bytes` longer, and gives the address of those.
    Reserve {
        to: Slot,
        bytes: Source,
        align: usize,
    },
    /// Ends the frame at an address that `Reserve` gave.
    Release(Source),

    Collective(Box<Collective>),
    Barrier(Box<Barrier>),
    ArriveInCluster,
    AwaitCluster,

    /// An instruction that is not modelled, as it was written. Only a thread that reaches it fails.
    NotSimulated(String),
}

/// The special registers that are not constants. A `usize` is an axis.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    Rank,
    Ranks,
    IsExplicitCluster,
    Lane,
    /// Whether the lanes below, the lane itself, and the lanes above are in the mask.
    LaneMask([bool; 3]),
    ActiveMask,
    WarpSlot,
    Processor,
    Processors,
    DynamicShared,
    TotalShared,
    /// The clock's bits from this one up.
    Clock(u32),
    /// The same of the address at which a cooperative grid keeps its barrier.
    GridWorkspace(u32),
}

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Source,
    pub offset: i64,
    pub space: Space,
}

/// What PTX's memory model makes of an access.
#[derive(Clone, Copy, Default)]
pub struct Ordering {
    /// The threads with which it is atomic. A plain access has none.
    pub scope: Option<Scope>,
    pub acquires: bool,
    pub releases: bool,
}

pub struct Load {
    pub from: Address,
    pub element: IntegerType,
    /// By element. `None` for one that nothing reads.
    pub to: Vec<Option<Slot>>,
    pub ordering: Ordering,
}

pub struct Store {
    pub to: Address,
    pub element_bytes: usize,
    /// By element. `None` for one that is left as it is.
    pub values: Vec<Option<Source>>,
    pub ordering: Ordering,
}

pub struct Atomic {
    pub at: Address,
    pub element: IntegerType,
    pub update: Update,
    /// By element.
    pub operands: Vec<Source>,
    /// By element. A reduction has none.
    pub results: Vec<Slot>,
    /// Whether anything reads them.
    pub is_seen: bool,
    pub ordering: Ordering,
}

pub enum Update {
    Exchange,
    /// With what each element has to be.
    CompareAndSwap(Vec<Source>),
    Calculate(Calculation),
}

/// `cp.async`, and `cp.async.bulk` without a tensor map.
pub struct AsyncCopy {
    pub to: Address,
    pub from: Address,
    /// The rest of the last piece is zero.
    pub read_bytes: Source,
    /// The size of each access, and its alignment.
    pub piece_bytes: usize,
    pub completion: Completion,
}

#[derive(Clone, Copy)]
pub enum Completion {
    /// The thread waits for its group.
    Group(Groups),
    /// It counts its bytes on this `mbarrier`. With a mask of ranks, it does all that in each of those blocks.
    Counted(Address, Option<Source>),
}

/// A thread counts the groups of its bulk copies apart from the others.
#[derive(Clone, Copy)]
pub enum Groups {
    Plain,
    Bulk,
}

pub struct MBarrier {
    pub at: Address,
    pub operation: MBarrierOperation,
    pub result: Slot,
}

#[derive(Clone, Copy)]
pub enum MBarrierOperation {
    Initialise {
        count: Source,
    },
    Invalidate,
    /// It expects `bytes` more, and then arrives `count` times. If it `leaves`, later phases expect fewer.
    Arrive {
        bytes: Source,
        count: Source,
        leaves: bool,
    },
    CompleteBytes(Source),
    /// It arrives once the thread's copies have landed. Unless it `counts`, it expects that arrival too.
    ArriveAfterCopies {
        counts: bool,
    },
    /// Whether the phase with this parity is over. A state has its phase's parity in its lowest bit.
    Test {
        parity: Source,
    },
}

pub struct Call {
    pub target: CallTarget,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

#[derive(Clone, Copy)]
pub enum CallTarget {
    Direct(Callee),
    Indirect(Source),
    Provided(Provided),
}

/// The functions that the driver provides.
#[derive(Clone, Copy)]
pub enum Provided {
    Printf,
    AssertFail,
    Malloc,
    Free,
}

/// Where an argument or a result is, on one side of a call.
#[derive(Clone, Copy)]
pub enum Passed {
    Value(Source),
    InFrame { offset: usize, bytes: usize },
}

/// What the lanes in `members` wait for each other to do.
pub struct Collective {
    pub kind: CollectiveKind,
    pub members: Source,
    pub inputs: Vec<Source>,
    pub results: Vec<Slot>,
}

pub enum CollectiveKind {
    Exchange(Exchange),
    Product(Product),
    /// Its inputs are the address, the stride, and for a store the registers.
    Transfer {
        transfer: Transfer,
        space: Space,
        offset: i64,
    },
}

/// Lanes at different instructions can meet in one of these.
#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    Synchronise,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(IntegerType),
    MatchAll(IntegerType),
    Reduce(device_repr_ptx::integer::Operation, IntegerType),
    Elect,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

pub struct Barrier {
    pub number: Source,
    /// `None` for the whole block.
    pub threads: Option<Source>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// Whether a warp's lanes must all be at this one instruction.
    pub is_aligned: bool,
    /// What to make of each thread's predicate, and where that goes.
    pub reduction: Option<(Vote, Source, Slot)>,
}
