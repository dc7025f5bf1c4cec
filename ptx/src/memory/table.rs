//! The table of memory instructions, as of PTX ISA 9.0, which goes up to sm_121.

use At::{Address, Descriptor, IfGiven};
use In::{Always, Named};
use Size::{CopySource, CopyTarget, Counted, Described, Fixed, Lanes, Masked, Matrix, Rows};

use super::Mode;
use crate::Space::{self, Generic, Global, Shared, Tensor, Texture};
use crate::program::Opcode::{self, *};

/// One access. Without a mode, the address is only a hint to a cache or a fence, and cannot fault.
#[derive(Clone, Copy)]
pub(super) struct Row(pub At, pub Option<Mode>, pub In, pub Size);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum At {
    /// The operand in square brackets that has this number among those, from 0.
    Address(usize),
    /// The same, where some forms have no such operand.
    IfGiven(usize),
    /// The operand at this position, unless the matrix is in registers or in tensor memory.
    Descriptor(usize),
}

#[derive(Clone, Copy)]
pub(super) enum In {
    /// The space that has this number among those that the instruction names, or else generic.
    Named(usize),
    Always(Space),
}

/// How to find the [`Extent`](super::Extent). A `position` is that of an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    /// The type's size, for each lane of a vector.
    Lanes,
    Fixed {
        bytes: u64,
        align: u64,
    },
    Counted {
        position: usize,
        align: u64,
    },
    Masked {
        position: usize,
        align: u64,
    },
    CopyTarget,
    CopySource,
    Rows,
    Matrix,
    Described,
}

const READ: Option<Mode> = Some(Mode::Read);
const WRITE: Option<Mode> = Some(Mode::Write);
const UPDATE: Option<Mode> = Some(Mode::Update);

/// The first address, in the first space.
const fn first(mode: Option<Mode>, size: Size) -> Row {
    Row(Address(0), mode, Named(0), size)
}

/// What a copy reads.
const fn source(size: Size) -> Row {
    Row(Address(1), READ, Named(1), size)
}

/// An `mbarrier` object. It is in the space of the data whose arrival it counts.
const fn barrier(at: At) -> Row {
    Row(at, UPDATE, Named(0), MBARRIER)
}

/// Memory that is behind the handle or in the tensor memory at `at`.
const fn behind(at: At, mode: Option<Mode>, space: Space) -> Row {
    Row(at, mode, Always(space), Described)
}

/// A tensor map, where an instruction uses it.
const fn map(at: At) -> Row {
    Row(at, READ, Always(Generic), TENSOR_MAP)
}

const HINT: Row = Row(IfGiven(0), None, Named(0), Described);
pub(super) const TENSOR_MAP: Size = Fixed { bytes: 128, align: 64 };
const MBARRIER: Size = Fixed { bytes: 8, align: 8 };
const BYTES_128: Size = Fixed { bytes: 128, align: 128 };
const BULK: Size = Counted { position: 2, align: 16 };
const MASKED_BULK: Size = Masked { position: 2, align: 16 };

/// An opcode, the modifiers that mark one of its forms, and that form's accesses. The first form that
/// fits counts. An opcode that is not here touches no memory.
#[rustfmt::skip]
pub(super) const FORMS: &[(Opcode, &[&str], &[Row])] = &[
    (Ld, &[], &[first(READ, Lanes)]),
    (Ldu, &[], &[first(READ, Lanes)]),
    (St, &["bulk"], &[first(WRITE, Counted { position: 1, align: 8 })]),
    (St, &["async"], &[first(WRITE, Lanes), barrier(IfGiven(1))]),
    (St, &[], &[first(WRITE, Lanes)]),
    (Atom, &[], &[first(UPDATE, Lanes)]),
    (Red, &["async"], &[first(UPDATE, Lanes), barrier(IfGiven(1))]),
    (Red, &[], &[first(UPDATE, Lanes)]),
    (Multimem, &["ld_reduce"], &[first(READ, Lanes)]),
    (Multimem, &["st"], &[first(WRITE, Lanes)]),
    (Multimem, &["red"], &[first(UPDATE, Lanes)]),
    (Discard, &[], &[first(WRITE, BYTES_128)]),

    (Cp, &["prefetch", "tensor"], &[map(Address(0))]),
    (Cp, &["prefetch"], &[HINT]),
    (Cp, &["tensor", "reduce"], &[map(Address(0)), behind(Address(0), UPDATE, Global), source(Described)]),
    (Cp, &["tensor", "bulk_group"], &[map(Address(0)), behind(Address(0), WRITE, Global), source(Described)]),
    (Cp, &["tensor"], &[
        map(Address(1)), behind(Address(1), READ, Global), first(WRITE, Described), barrier(Address(2)),
    ]),
    (Cp, &["bulk", "commit_group"], &[]),
    (Cp, &["bulk", "wait_group"], &[]),
    (Cp, &["bulk", "reduce"], &[source(BULK), first(UPDATE, BULK), barrier(IfGiven(2))]),
    (Cp, &["bulk", "cp_mask"], &[source(BULK), first(WRITE, MASKED_BULK)]),
    // This form is newer than 9.0. The next row would take it for a read of every byte.
    (Cp, &["bulk", "ignore_oob"], &[source(MASKED_BULK), first(WRITE, BULK), barrier(Address(2))]),
    (Cp, &["bulk"], &[source(BULK), first(WRITE, BULK), barrier(IfGiven(2))]),
    (Cp, &["ca"], &[source(CopySource), first(WRITE, CopyTarget)]),
    (Cp, &["cg"], &[source(CopySource), first(WRITE, CopyTarget)]),
    (Cp, &["mbarrier", "arrive"], &[barrier(Address(0))]),
    (Cp, &["commit_group"], &[]),
    (Cp, &["wait_group"], &[]),
    (Cp, &["wait_all"], &[]),

    (Mbarrier, &["init"], &[first(WRITE, MBARRIER)]),
    (Mbarrier, &["inval"], &[first(WRITE, MBARRIER)]),
    (Mbarrier, &["test_wait"], &[first(READ, MBARRIER)]),
    (Mbarrier, &["try_wait"], &[first(READ, MBARRIER)]),
    (Mbarrier, &["pending_count"], &[]),
    (Mbarrier, &[], &[barrier(Address(0))]),
    (Tensormap, &["replace"], &[first(UPDATE, BYTES_128)]),
    (Tensormap, &["cp_fenceproxy"], &[source(BYTES_128), first(WRITE, BYTES_128)]),
    (Clusterlaunchcontrol, &["try_cancel"], &[first(WRITE, Lanes), barrier(Address(1))]),
    (Clusterlaunchcontrol, &["query_cancel"], &[]),

    (Ldmatrix, &[], &[first(READ, Rows)]),
    (Stmatrix, &[], &[first(WRITE, Rows)]),
    (Wmma, &["load"], &[first(READ, Matrix)]),
    (Wmma, &["store"], &[first(WRITE, Matrix)]),
    (Wmma, &["mma"], &[]),
    (Wgmma, &["mma_async"], &[behind(Descriptor(1), READ, Shared), behind(Descriptor(2), READ, Shared)]),
    (Wgmma, &["fence"], &[]),
    (Wgmma, &["commit_group"], &[]),
    (Wgmma, &["wait_group"], &[]),

    (Tcgen05, &["alloc"], &[first(WRITE, Lanes)]),
    (Tcgen05, &["commit"], &[barrier(Address(0))]),
    (Tcgen05, &["ld"], &[behind(Address(0), READ, Tensor)]),
    (Tcgen05, &["st"], &[behind(Address(0), WRITE, Tensor)]),
    (Tcgen05, &["shift"], &[behind(Address(0), UPDATE, Tensor)]),
    (Tcgen05, &["cp"], &[behind(Descriptor(1), READ, Shared), behind(Address(0), WRITE, Tensor)]),
    // After the result come, as far as a form has them: the matrix A, its sparsity, and two scales.
    (Tcgen05, &["mma"], &[
        behind(Descriptor(1), READ, Shared), behind(Descriptor(2), READ, Shared),
        behind(Address(0), UPDATE, Tensor),
        behind(IfGiven(1), READ, Tensor), behind(IfGiven(2), READ, Tensor),
        behind(IfGiven(3), READ, Tensor), behind(IfGiven(4), READ, Tensor),
    ]),
    (Tcgen05, &["dealloc"], &[]),
    (Tcgen05, &["relinquish_alloc_permit"], &[]),
    (Tcgen05, &["fence"], &[]),
    (Tcgen05, &["wait"], &[]),

    (Tex, &[], &[behind(Address(0), READ, Texture)]),
    (Tld4, &[], &[behind(Address(0), READ, Texture)]),
    (Txq, &[], &[behind(Address(0), READ, Texture)]),
    (Suld, &[], &[behind(Address(0), READ, Texture)]),
    (Suq, &[], &[behind(Address(0), READ, Texture)]),
    (Sust, &[], &[behind(Address(0), WRITE, Texture)]),
    (Sured, &[], &[behind(Address(0), UPDATE, Texture)]),

    (Prefetch, &[], &[HINT]),
    (Prefetchu, &[], &[HINT]),
    (Applypriority, &[], &[HINT]),
    (Createpolicy, &[], &[HINT]),
    (Fence, &[], &[HINT]),
];
