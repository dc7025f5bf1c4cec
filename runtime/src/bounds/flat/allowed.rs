//! The instructions that a checked kernel may have, as of PTX ISA 9.0. Any other is refused.
//!
//! So is an unknown modifier on a checked access, a vector register, and an operand such as
//! `[%1+4*2]`. This is what becomes of each opcode in the copy:
//!
//! - Arithmetic, conversions, comparisons, `mma`, shuffles, votes, barriers and fences touch no
//!   memory, and stay.
//! - `ld`, `ldu`, `st`, `atom` and `red` are checked, unless they name shared memory.
//! - Of `cp.async`, `cp.async.bulk` and `cp.reduce.async.bulk`, the global side is checked. With a
//!   size in a register so is the alignment, since the hardware may take that size in the address's
//!   low bits.
//! - `wmma.load` and `wmma.store` are checked from the first line to the end of the last. A matrix
//!   that spans 2 GiB stops the kernel, since ptxas may use 32-bit offsets.
//! - `ldmatrix`, `stmatrix`, `mbarrier`, `wgmma`, `tcgen05`, `st.async` and `clusterlaunchcontrol`
//!   reach only shared and tensor memory. A generic address is made a shared one, or refused.
//! - `prefetch`, `applypriority` and `createpolicy` only advise a cache. `discard` is left out.
//! - The index of `brx.idx` is checked.
//! - A `call` is inlined, so one whose callee is unknown or recursive is refused. `vprintf` and
//!   `__assertfail` get arguments and strings in memory that the kernel cannot reach. The format
//!   decides what is read, so it cannot be chosen at run time. A `%s` that is no string of the
//!   module stops the kernel.
//! - Tensor maps, textures, surfaces, `multimem` and `malloc` are refused, since that memory is no
//!   buffer, or the hardware computes the address.
//! - `alloca` and `setmaxnreg` are refused, since the copy needs a fixed frame, and registers of
//!   its own.

use device_repr_ptx::memory::{Access, Extent, accesses};
use device_repr_ptx::program::{Instruction, Opcode, Operand, Symbol};
use device_repr_ptx::{Space, Type};

use crate::bounds::code::is_vector;

/// What an instruction needs.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::bounds) enum Need {
    /// It touches only registers, shared memory and tensor memory, which the hardware bounds.
    Nothing,
    /// The address at this position among its operands has to be checked.
    Check(usize, Space),
    /// The generic address at this position can only rightly be in shared memory, and is taken so.
    Shared(usize),
}

/// The error says what the kernel does, as in "uses a texture".
pub(in crate::bounds) fn need(instruction: &Instruction) -> Result<Need, &'static str> {
    use Opcode::{Atom, Cp, Ld, Ldmatrix, Ldu, Mbarrier, Red, St, Stmatrix, Wmma};

    check_opcode(instruction.opcode)?;
    if instruction.has("tensor") || instruction.has("tensormap") {
        return Err(TENSOR_MAP);
    }
    instruction.operands.iter().try_for_each(check_operand)?;
    let mut all = accesses(instruction).ok_or(UNKNOWN)?;
    all.retain(|access| !matches!(access.space, Space::Shared | Space::Cluster | Space::Tensor));
    let Access { operand, space, extent, .. } = match all[..] {
        [] => return Ok(Need::Nothing),
        [only] => only,
        _ => return Err(UNKNOWN),
    };
    let is_operand = |other: &Operand| std::ptr::eq(other, operand);
    let position = instruction.operands.iter().position(is_operand).ok_or(UNKNOWN)?;
    let is_plain = !instruction.has("async") && !instruction.has("bulk");
    let is_known = match (instruction.opcode, space) {
        (Ldmatrix | Stmatrix | Mbarrier, Space::Generic) => return Ok(Need::Shared(position)),
        (Cp, Space::Generic) if instruction.has("arrive") => return Ok(Need::Shared(position)),
        (Ld | Ldu | St | Atom | Red | Wmma, Space::Generic | Space::Global) => is_plain,
        (Ld | St, Space::Local | Space::Parameter) | (Ld, Space::Const) => is_plain,
        (Cp, Space::Global) => true,
        _ => false,
    };
    // A modifier that we have never seen may change which bytes are meant.
    let is_bounded = is_known
        && instruction.modifiers.iter().all(|modifier| is_known_on_access(modifier))
        && !matches!(extent, Extent::Described | Extent::RowInLanes(_));
    if is_bounded { Ok(Need::Check(position, space)) } else { Err(UNKNOWN) }
}

const UNKNOWN: &str = "has an instruction whose use of memory is not known";
const TENSOR_MAP: &str = "uses a tensor map, whose addresses the hardware computes";

/// It has no wildcard, so that a new opcode has to be judged here.
#[rustfmt::skip]
fn check_opcode(opcode: Opcode) -> Result<(), &'static str> {
    use Opcode::*;

    match opcode {
        // These compute with registers.
        Abs | Add | Addc | And | Bfe | Bfi | Bfind | Bmsk | Brev | Clz | Cnot | Copysign | Cos | Cvt
        | Cvta | Div | Dp2a | Dp4a | Ex2 | Fma | Fns | Getctarank | Isspacep | Lg2 | Lop3 | Mad
        | Mad24 | Madc | Mapa | Max | Min | Mov | Mul | Mul24 | Neg | Not | Or | Popc | Prmt | Rcp
        | Rem | Rsqrt | Sad | Selp | Set | Setp | Shf | Shl | Shr | Sin | Slct | Sqrt | Sub | Subc
        | Szext | Tanh | Testp | Xor | Vabsdiff | Vabsdiff2 | Vabsdiff4 | Vadd | Vadd2 | Vadd4
        | Vavrg2 | Vavrg4 | Vmad | Vmax | Vmax2 | Vmax4 | Vmin | Vmin2 | Vmin4 | Vset | Vset2 | Vset4
        | Vshl | Vshr | Vsub | Vsub2 | Vsub4 => Ok(()),
        // These wait, or pass registers between threads.
        Activemask | Bar | Barrier | Elect | Fence | Griddepcontrol | Match | Membar | Mma | Movmatrix
        | Nanosleep | Pmevent | Redux | Shfl | Vote => Ok(()),
        // These decide what runs next.
        Bra | Brkpt | Brx | Call | Exit | Ret | Trap => Ok(()),
        // These only advise a cache.
        Applypriority | Createpolicy | Discard | Prefetch | Prefetchu => Ok(()),
        // The table of accesses says what these touch.
        Atom | Clusterlaunchcontrol | Cp | Ld | Ldmatrix | Ldu | Mbarrier | Red | St | Stmatrix
        | Tcgen05 | Wgmma | Wmma => Ok(()),

        Alloca | Stackrestore | Stacksave => Err("allocates on the stack at run time"),
        Istypep | Suld | Suq | Sured | Sust | Tex | Tld4 | Txq => {
            Err("uses a texture or a surface, whose memory is no buffer")
        }
        Multimem => Err("uses memory on several devices"),
        Setmaxnreg => Err("moves registers between its warps, and checks would need more of them"),
        Tensormap => Err(TENSOR_MAP),
        Unknown => Err(UNKNOWN),
    }
}

fn check_operand(operand: &Operand) -> Result<(), &'static str> {
    let is_arithmetic = |c: char| c.is_ascii_alphanumeric() || " +-*()<>&|^~".contains(c);
    let is_plain = match operand {
        Operand::List(items) => return items.iter().try_for_each(check_operand),
        Operand::Coordinates(_) => false,
        Operand::Other { text, symbols } => symbols.is_empty() && text.chars().all(is_arithmetic),
        &Operand::Sum(symbol, _) => matches!(symbol, Symbol::Variable(_) | Symbol::Register(_)),
        &Operand::Component(symbol, _) | &Operand::Not(symbol) => {
            matches!(symbol, Symbol::Register(_) | Symbol::Special(_))
        }
        _ => true,
    };
    if is_plain { Ok(()) } else { Err("has an operand of a form that is not known") }
}

fn is_known_on_access(modifier: &str) -> bool {
    const OPERATIONS: [&str; 11] =
        ["add", "and", "cas", "dec", "exch", "inc", "max", "min", "noftz", "or", "xor"];
    const COPIES: [&str; 7] = [
        "async",
        "bulk",
        "bulk_group",
        "cp_mask",
        "mbarrier::complete_tx::bytes",
        "multicast::cluster",
        "reduce",
    ];
    const MATRICES: [&str; 16] = [
        "load",
        "store",
        "a",
        "b",
        "c",
        "d",
        "sync",
        "aligned",
        "row",
        "col",
        "m16n16k16",
        "m8n32k16",
        "m32n8k16",
        "m16n16k8",
        "m8n8k4",
        "m8n8k32",
    ];
    Type::parse(modifier).is_some()
        || Space::parse(modifier).is_some()
        || is_vector(modifier)
        || is_ordering(modifier)
        || is_about_caches(modifier)
        || [&OPERATIONS[..], &COPIES, &MATRICES, &["m8n8k128"]]
            .iter()
            .any(|l| l.contains(&modifier))
}

/// Whether `modifier` says how an access is ordered among those of other threads.
pub(in crate::bounds) fn is_ordering(modifier: &str) -> bool {
    matches!(modifier, "weak" | "volatile" | "relaxed" | "acquire" | "release" | "acq_rel")
        || matches!(modifier, "cta" | "cluster" | "gpu" | "sys")
}

/// Whether `modifier` is about the caches of global memory.
pub(in crate::bounds) fn is_about_caches(modifier: &str) -> bool {
    matches!(modifier, "nc" | "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "mmio")
        || modifier.starts_with("L1::")
        || modifier.starts_with("L2::")
}
