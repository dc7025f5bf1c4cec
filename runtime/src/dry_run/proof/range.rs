//! All that the machine may know a register to hold, in any thread of a launch.

use device_repr_ptx::integer::{Comparison, IntegerType, Operation};

use crate::dry_run::machine::value::{self, Kind, Value};
use crate::dry_run::machine::wraps::overflows;

/// In each thread the register is unknown, or holds a value of this `kind` from `low` to `high`.
/// A register of 32 bits holds the low half of such a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Range {
    pub low: i64,
    pub high: i64,
    /// How many of the lowest bits are certainly 0.
    pub zeros: u8,
    pub kind: Kind,
}

impl Range {
    /// It is unknown in every thread.
    pub const NONE: Self = Self { low: 0, high: 0, zeros: 0, kind: Kind::Unknown };
    /// It may be anything, also an index that has wrapped.
    pub const ANY: Self = Self { low: i64::MIN, high: i64::MAX, zeros: 0, kind: Kind::Mixed };

    #[inline]
    pub fn numbers(low: i64, high: i64) -> Self {
        let zeros = if low == high { low.trailing_zeros() as u8 } else { 0 };
        Self { low, high, zeros, kind: Kind::Number }
    }

    #[inline]
    pub fn of(value: Value) -> Self {
        let number = Self::numbers(value.bits as i64, value.bits as i64);
        match value.kind {
            Kind::Number | Kind::Small(_) => number,
            Kind::Mixed => Self::ANY,
            kind => Self { kind, ..number },
        }
    }

    /// The only value that it may be known to hold.
    #[inline]
    pub fn single(&self) -> Option<Value> {
        (self.low == self.high).then_some(Value { bits: self.low as u64, kind: self.kind })
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        matches!(self.kind, Kind::Unknown)
    }

    /// Whether, as a predicate, it may be known to be `truth`.
    #[inline]
    pub fn may_be(&self, truth: bool) -> bool {
        !self.is_none() && (self.low != self.high || (self.low & 1 == 1) == truth)
    }

    fn predicate(may_be: impl Fn(bool) -> bool) -> Self {
        match (may_be(false), may_be(true)) {
            (false, false) => Self::NONE,
            (no, yes) => Self::numbers((!no).into(), yes.into()),
        }
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        match (self.kind, other.kind) {
            (Kind::Unknown, _) => other,
            (_, Kind::Unknown) => self,
            (kind, others) if kind == others => {
                let (low, high) = (self.low.min(other.low), self.high.max(other.high));
                Self { low, high, zeros: self.zeros.min(other.zeros), kind }
            }
            _ => Self::ANY,
        }
    }

    /// The numbers that an operation of type `ty` reads, if they are a range too.
    #[inline]
    pub fn read(self, ty: IntegerType) -> Option<Self> {
        match self.kind {
            Kind::Number if self.fits(ty) => Some(self),
            Kind::Number if self.low == self.high && ty.bits < 64 => {
                Some(Self::of(Value::number(ty.extend(self.low as u64))))
            }
            _ => None,
        }
    }

    #[inline]
    fn fits(&self, ty: IntegerType) -> bool {
        let fits = |number: i64| ty.extend(number as u64) as i64 == number;
        fits(self.low) && fits(self.high) && (ty.is_signed || self.low >= 0)
    }

    /// Its part from `low` to `high`.
    pub fn within(self, low: i64, high: i64) -> Option<Self> {
        let below = (1_i64 << self.zeros.min(32)) - 1;
        let (low, high) =
            (self.low.max(low).saturating_add(below) & !below, self.high.min(high) & !below);
        (low <= high).then_some(Self { low, high, ..self })
    }

    /// Itself plus the numbers of `other`.
    #[inline]
    pub fn plus(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.checked_add(other.low)?, self.high.checked_add(other.high)?);
        Some(Self { low, high, zeros: self.zeros.min(other.zeros), kind: self.kind })
    }

    #[inline]
    pub fn times(self, other: Self) -> Option<Self> {
        let by =
            |factor: i64| Some([self.low.checked_mul(factor)?, self.high.checked_mul(factor)?]);
        let ([a, b], [c, d]) = (by(other.low)?, by(other.high)?);
        let (low, high) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
        Some(Self { low, high, zeros: (self.zeros + other.zeros).min(64), kind: Kind::Number })
    }

    fn negated(self) -> Option<Self> {
        Some(Self { low: self.high.checked_neg()?, high: self.low.checked_neg()?, ..self })
    }

    /// The results of a function that never falls.
    fn through(self, function: impl Fn(i64) -> i64) -> Self {
        Self::numbers(function(self.low), function(self.high))
    }
}

/// Has every value that [`value::evaluate`] can give for operands from these ranges.
#[inline]
pub(super) fn evaluate(operation: Operation, ty: IntegerType, [a, b, c]: [&Range; 3]) -> Range {
    match operation {
        Operation::Copy => return *a,
        Operation::Select if c.may_be(true) == c.may_be(false) => return a.or(*b),
        Operation::Select => return if c.may_be(true) { *a } else { *b },
        Operation::And | Operation::Or if ty.bits == 1 => {
            let decisive = operation == Operation::Or;
            return Range::predicate(|truth| match truth == decisive {
                true => a.may_be(truth) || b.may_be(truth),
                false => a.may_be(truth) && b.may_be(truth),
            });
        }
        _ if a.is_none() || b.is_none() || c.is_none() => return Range::NONE,
        _ => {}
    }
    if let (Some(a), Some(b), Some(c)) = (a.single(), b.single(), c.single()) {
        return of_single_values(operation, ty, a, b, c);
    }
    arithmetic(operation, ty, *a, *b).unwrap_or(Range::ANY)
}

#[inline(never)]
fn of_single_values(operation: Operation, ty: IntegerType, a: Value, b: Value, c: Value) -> Range {
    if overflows(operation, ty, a.bits, b.bits) {
        return Range::ANY;
    }
    Range::of(value::evaluate(operation, ty, a, b, c))
}

#[inline]
fn arithmetic(operation: Operation, ty: IntegerType, a: Range, b: Range) -> Option<Range> {
    use Operation::*;

    let signed = IntegerType::signed(ty.bits);
    // An operand that is, or may be, an address of this width.
    let movable = |range: Range| match range.kind {
        Kind::Pointer(_) => (ty.bits == 64).then_some(range),
        Kind::Within(_) => (ty.bits >= 32).then_some(range),
        _ => range.read(signed),
    };
    let constant = |ty| b.read(ty).filter(|b| b.low == b.high).map(|b| b.low);
    let divisor = || constant(ty).filter(|&divisor| divisor > 0);
    let shift = || constant(IntegerType::U32).filter(|&bits| bits < i64::from(ty.bits).min(63));
    let natural = |range: Range| range.read(ty).filter(|range| range.low >= 0);
    let wrapping = match operation {
        Add if matches!(b.kind, Kind::Number) => movable(a)?.plus(b.read(signed)?),
        Add => movable(b)?.plus(a.read(signed)?),
        Subtract => movable(a)?.plus(b.read(signed)?.negated()?),
        Multiply => a.read(signed)?.times(b.read(signed)?),
        ShiftLeft => a.read(signed)?.times(Range::of(Value::number(1 << shift()?))),
        MultiplyWide => return a.read(ty)?.times(b.read(ty)?),
        Convert(from) if matches!(a.kind, Kind::Number) => {
            return a.read(from).filter(|a| a.fits(ty) || ty.bits == 64);
        }
        Convert(from) => {
            let is_kept = matches!(a.kind, Kind::Within(_)) && a.fits(IntegerType::signed(32));
            return (is_kept && from.bits.min(ty.bits) >= 32).then_some(a);
        }
        ChangeSpace => return matches!(a.kind, Kind::Within(_)).then_some(a),
        Compare(how) => return Some(compare(how, a.read(ty).zip(b.read(ty)))),
        Xor if ty.bits == 1 => return Some(Range::numbers(0, 1)),
        ShiftRight => return shift().and_then(|bits| Some(a.read(ty)?.through(|a| a >> bits))),
        Divide => {
            return divisor().and_then(|divisor| Some(a.read(ty)?.through(|a| a / divisor)));
        }
        Remainder => return Some(Range::numbers(0, natural(a)?.high.min(divisor()? - 1))),
        Minimum | Maximum => {
            let (a, b) = (a.read(ty)?, b.read(ty)?);
            let pick = if operation == Minimum { i64::min } else { i64::max };
            return Some(Range { low: pick(a.low, b.low), high: pick(a.high, b.high), ..a.or(b) });
        }
        And => {
            let (a, b) = (a.read(signed)?, b.read(signed)?);
            let high =
                [a, b].iter().filter(|range| range.low >= 0).map(|range| range.high).min()?;
            return Some(Range { zeros: a.zeros.max(b.zeros), ..Range::numbers(0, high) });
        }
        // Neither is more than the sum.
        Or | Xor => {
            return Some(Range { low: 0, ..natural(a)?.plus(natural(b)?)? })
                .filter(|sum| sum.fits(ty));
        }
        _ => None,
    };
    wrapping.filter(|result| ty.bits >= 32 && result.fits(signed))
}

fn compare(how: Comparison, operands: Option<(Range, Range)>) -> Range {
    let Some((a, b)) = operands else { return Range::numbers(0, 1) };
    Range::predicate(|truth| narrowed(how, truth, a, b).is_some())
}

/// The parts of `a` and `b` for which the comparison gives `truth`, or `None` if there are none.
pub(super) fn narrowed(how: Comparison, truth: bool, a: Range, b: Range) -> Option<(Range, Range)> {
    use std::cmp::Ordering::{Equal, Greater, Less};

    let allows = |ordering| how.holds(ordering) == truth;
    let gap = i64::from(!allows(Equal));
    // The least and the most that `a` may be, and the same for `b`.
    let (mut of_a, mut of_b) = ((i64::MIN, i64::MAX), (i64::MIN, i64::MAX));
    if !allows(Greater) {
        (of_a.1, of_b.0) = (b.high.saturating_sub(gap), a.low.saturating_add(gap));
    }
    if !allows(Less) {
        (of_a.0, of_b.1) = (b.low.saturating_add(gap), a.high.saturating_sub(gap));
    }
    Some((a.within(of_a.0, of_a.1)?, b.within(of_b.0, of_b.1)?))
}
