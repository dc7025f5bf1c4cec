//! A few operations on known bits, of which every integer instruction is made.

use std::cmp::Ordering;

use super::IntegerType;

/// What to do with the operands `a`, `b` and `c`. Most are the PTX instruction of that name.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "most are named for their instruction")]
pub enum Operation {
    /// Anything that is not modelled.
    Unknown,
    Copy,
    /// Between a generic address and one in shared, local or parameter space.
    ChangeSpace,
    /// `a` if the predicate `c` holds, else `b`.
    Select,
    /// From the given type.
    Convert(IntegerType),
    /// From the given type, to the nearest value that fits.
    Saturate(IntegerType),
    Compare(Comparison),
    Add,
    Subtract,
    /// The carry out of `a + b + c`.
    Carry,
    /// The borrow out of `a - b - c`.
    Borrow,
    Multiply,
    MultiplyHigh,
    MultiplyWide,
    Divide,
    Remainder,
    Absolute,
    Minimum,
    Maximum,
    And,
    Or,
    Xor,
    /// `lop3`, with its truth table.
    Logic(u8),
    ShiftLeft,
    ShiftRight,
    CountOnes,
    LeadingZeros,
    /// `bfind`: the position of the highest bit that is not a sign bit.
    HighestBit,
    ReverseBits,
    /// `bfe`: the `c` bits of `a` from position `b`.
    ExtractField,
    /// `prmt`: the bytes of `a` and `b` that the nibbles of `c` choose.
    Permute,
}

/// How `a` has to stand to `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The comparison that a modifier such as `lt` names.
    pub fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "eq" => Self::Equal,
            "ne" => Self::NotEqual,
            "lt" | "lo" => Self::Less,
            "le" | "ls" => Self::LessOrEqual,
            "gt" | "hi" => Self::Greater,
            "ge" | "hs" => Self::GreaterOrEqual,
            _ => return None,
        })
    }

    /// The comparison that holds where this one does not.
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// How `b` then has to stand to `a`.
    pub fn swapped(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    /// Whether `a` and `b` with this `ordering` pass.
    #[inline(always)]
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

/// The result of `operation`, or `None` where PTX leaves it to the machine.
#[inline(always)]
pub fn apply(operation: Operation, ty: IntegerType, a: u64, b: u64, c: u64) -> Option<u64> {
    let width = ty.bits as u32;
    let unsigned = IntegerType { bits: ty.bits, is_signed: false };
    let result = match operation {
        Operation::Unknown | Operation::ChangeSpace => return None,
        Operation::Copy => return Some(a),
        Operation::Select => return Some(if c & 1 == 1 { a } else { b }),
        Operation::Compare(how) => return Some(how.holds(ty.number(a).cmp(&ty.number(b))) as u64),
        Operation::MultiplyWide => return Some(ty.extend(a).wrapping_mul(ty.extend(b))),
        Operation::Convert(from) => from.extend(a),
        Operation::Saturate(from) => from.number(a).clamp(ty.min(), ty.max()) as u64,
        Operation::Add => a.wrapping_add(b),
        Operation::Subtract => a.wrapping_sub(b),
        Operation::Carry => {
            u64::from(unsigned.number(a) + unsigned.number(b) + i128::from(c) > unsigned.max())
        }
        Operation::Borrow => u64::from(unsigned.number(a) < unsigned.number(b) + i128::from(c)),
        Operation::Multiply => a.wrapping_mul(b),
        Operation::MultiplyHigh => (ty.number(a).wrapping_mul(ty.number(b)) >> width) as u64,
        Operation::Divide => divide(ty, a, b)?,
        Operation::Remainder => a.wrapping_sub(divide(ty, a, b)?.wrapping_mul(b)),
        // The device may keep the 16-bit one in a wider register, where it does not wrap.
        Operation::Absolute if ty.number(a) == ty.min() => return None,
        Operation::Absolute => ty.number(a).unsigned_abs() as u64,
        Operation::Minimum => ty.number(a).min(ty.number(b)) as u64,
        Operation::Maximum => ty.number(a).max(ty.number(b)) as u64,
        Operation::And => a & b,
        Operation::Or => a | b,
        Operation::Xor => a ^ b,
        Operation::Logic(table) => logic(table, a, b, c),
        Operation::ShiftLeft => a.unbounded_shl(b as u32),
        Operation::ShiftRight => (ty.number(a) >> width.min(b as u32)) as u64,
        Operation::CountOnes => unsigned.extend(a).count_ones().into(),
        Operation::LeadingZeros => (unsigned.extend(a).leading_zeros() - (64 - width)).into(),
        Operation::HighestBit => {
            let magnitude = if ty.number(a) < 0 { !ty.extend(a) } else { ty.extend(a) };
            magnitude.checked_ilog2().unwrap_or(u32::MAX).into()
        }
        Operation::ReverseBits => a.reverse_bits() >> (64 - width),
        Operation::ExtractField => extract_field(ty, a, b as u32, c as u32)?,
        Operation::Permute => permute(a, b, c),
    };
    Some(ty.extend(result))
}

#[inline]
fn divide(ty: IntegerType, a: u64, b: u64) -> Option<u64> {
    let (a, b) = (ty.extend(a), ty.extend(b));
    if !ty.is_signed {
        return a.checked_div(b);
    }
    let quotient = (a as i64).checked_div(b as i64)? as u64;
    // The least value divided by -1 does not fit.
    if ty.extend(quotient) == quotient { Some(quotient) } else { None }
}

#[inline]
fn logic(table: u8, a: u64, b: u64, c: u64) -> u64 {
    let mut result = 0;
    for row in 0..8 {
        let matching = |operand: u64, bit: u8| if row & bit == 0 { !operand } else { operand };
        if table >> row & 1 == 1 {
            result |= matching(a, 4) & matching(b, 2) & matching(c, 1);
        }
    }
    result
}

#[inline]
fn extract_field(ty: IntegerType, a: u64, position: u32, length: u32) -> Option<u64> {
    // PTX restricts both to this range.
    if position > 255 || length > 255 {
        return None;
    }
    if length == 0 {
        return Some(0);
    }
    let shifted = (ty.number(a) >> position.min(64)) as u64;
    Some(IntegerType { bits: length.min(64) as u8, ..ty }.extend(shifted))
}

#[inline]
fn permute(a: u64, b: u64, selectors: u64) -> u64 {
    let bytes = (b << 32 | IntegerType::U32.extend(a)).to_le_bytes();
    let mut result = 0;
    for position in 0..4 {
        let selector = (selectors >> (4 * position)) as usize;
        let mut byte = bytes[selector & 7];
        if selector & 8 != 0 {
            byte = (byte as i8 >> 7) as u8;
        }
        result |= u64::from(byte) << (8 * position);
    }
    result
}
