//! Which bytes an instruction may read or write, and in which space.

mod table;

use table::{At, In, Row, Size};

use crate::program::{Instruction, Opcode, Operand};
use crate::{Space, Type};

/// Some memory that one thread's instruction may touch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access<'i, 'a> {
    /// The address. For [`Extent::Described`], it may be the descriptor instead.
    pub operand: &'i Operand<'a>,
    /// Where the address points.
    pub space: Space,
    /// What is done to the bytes.
    pub mode: Mode,
    /// Which bytes, from the address on.
    pub extent: Extent<'i, 'a>,
    /// What the ISA says that the address has to be a multiple of.
    pub align: u64,
    /// Whether it may also be made at the same place in other blocks of the cluster.
    pub is_multicast: bool,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// It only reads.
    Read,
    /// It only writes.
    Write,
    /// It reads and writes, as an atomic does.
    Update,
}

/// How far an access reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent<'i, 'a> {
    /// So many bytes, less any lane of a vector that is given as `_`.
    Bytes(u64),
    /// As many bytes as the operand holds.
    Counted(&'i Operand<'a>),
    /// Some of the bytes that the operand counts, which a mask chooses.
    Masked(&'i Operand<'a>),
    /// What `cp.async` reads.
    Limited {
        /// What it writes.
        most: u64,
        /// A smaller count of bytes, or a predicate that says to read none.
        limit: &'i Operand<'a>,
    },
    /// A row of 16 bytes in each of so many lanes of the warp, from the first. The other lanes'
    /// addresses are not used, though on sm_75 they must be valid too.
    RowInLanes(u32),
    /// The warp's lanes share a matrix, and all give its address.
    Matrix {
        /// Its rows, or its columns if it lies by columns.
        lines: u32,
        /// The elements in a line.
        length: u32,
        /// The width of an element.
        bits: u8,
        /// The elements from one line's start to the next. `None` for `length`.
        stride: Option<&'i Operand<'a>>,
    },
    /// Bytes that the instruction does not show: a tensor map, a matrix descriptor, a texture or the
    /// layout of tensor memory decides them.
    Described,
}

/// Every access that `instruction` may make. A call makes none of its own.
///
/// `None` if it may touch anything, since the table does not have it, or not with these operands.
pub fn accesses<'i, 'a>(instruction: &'i Instruction<'a>) -> Option<Vec<Access<'i, 'a>>> {
    let addresses: Vec<_> = instruction.operands.iter().filter(|o| o.is_address()).collect();
    let mut forms =
        table::FORMS.iter().filter(|(opcode, ..)| *opcode == instruction.opcode).peekable();
    if forms.peek().is_none() {
        return (addresses.is_empty() && instruction.opcode != Opcode::Unknown).then(Vec::new);
    }
    let (.., rows) = forms.find(|(_, words, _)| words.iter().all(|word| instruction.has(word)))?;
    let has_peers = instruction.has("multicast") || instruction.has("cta_group::2");
    let (mut accesses, mut covered) = (Vec::new(), 0);
    for &Row(at, mode, space, size) in *rows {
        let operand = match at {
            At::Address(number) | At::IfGiven(number) => {
                covered = covered.max(number + 1);
                match addresses.get(number) {
                    None if at == At::IfGiven(number) => continue,
                    address => *address?,
                }
            }
            At::Descriptor(position) => match instruction.operands.get(position)? {
                Operand::List(_) | Operand::Address(..) => continue,
                descriptor => descriptor,
            },
        };
        let space = match space {
            In::Named(number) => instruction.spaces().nth(number).unwrap_or(Space::Generic),
            In::Always(space) => space,
        };
        if let Some(mode) = mode {
            let (extent, align) = extent(instruction, size)?;
            let is_multicast = has_peers && space != Space::Global && size != table::TENSOR_MAP;
            accesses.push(Access { operand, space, mode, extent, align, is_multicast });
        }
    }
    (addresses.len() <= covered).then_some(accesses)
}

/// The extent, and the alignment.
fn extent<'i, 'a>(instruction: &'i Instruction<'a>, size: Size) -> Option<(Extent<'i, 'a>, u64)> {
    let operand = |position: usize| instruction.operands.get(position);
    Some(match size {
        Size::Lanes => {
            let lane = instruction.first_type().filter(|ty| ty.bits >= 8)?;
            let bytes = (lane.bytes() * instruction.lanes()) as u64;
            (Extent::Bytes(bytes), bytes)
        }
        Size::Fixed { bytes, align } => (Extent::Bytes(bytes), align),
        Size::Counted { position, align } => (Extent::Counted(operand(position)?), align),
        Size::Masked { position, align } => (Extent::Masked(operand(position)?), align),
        Size::CopyTarget | Size::CopySource => {
            let &Operand::Integer(most @ (4 | 8 | 16)) = operand(2)? else { return None };
            let before_policy =
                instruction.operands.len() - usize::from(instruction.has("L2::cache_hint"));
            match operand(3).filter(|_| size == Size::CopySource && before_policy > 3) {
                Some(limit) => (Extent::Limited { most, limit }, most),
                None => (Extent::Bytes(most), most),
            }
        }
        Size::Rows => {
            let (_, matrices) =
                [("x1", 1), ("x2", 2), ("x4", 4)].into_iter().find(|x| instruction.has(x.0))?;
            (Extent::RowInLanes(matrices * if instruction.has("m16n16") { 16 } else { 8 }), 16)
        }
        Size::Matrix => matrix(instruction)?,
        Size::Described => (Extent::Described, 1),
    })
}

/// For `wmma.load` and `wmma.store`. Each line has to be aligned to the bytes that one lane holds.
fn matrix<'i, 'a>(instruction: &'i Instruction<'a>) -> Option<(Extent<'i, 'a>, u64)> {
    let shape = |word: &&str| {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    };
    let [m, n, k] = instruction.modifiers.iter().find_map(shape)?;
    let (rows, columns) = match (instruction.has("a"), instruction.has("b")) {
        (true, _) => (m, k),
        (_, true) => (k, n),
        _ => (m, n),
    };
    let (lines, length) = if instruction.has("col") { (columns, rows) } else { (rows, columns) };
    let Type { bits, .. } = instruction.first_type()?;
    let fragment = instruction.operands.iter().find(|operand| !operand.is_address())?;
    let align = fragment.items().len() as u64 * if bits == 64 { 8 } else { 4 };
    Some((Extent::Matrix { lines, length, bits, stride: instruction.operands.get(2) }, align))
}
