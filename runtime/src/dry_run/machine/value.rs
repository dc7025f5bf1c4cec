//! What a register holds, and how arithmetic carries along what an address is derived from.
//!
//! An access belongs to the buffer that its address is derived from, wherever it lands. So an
//! address keeps its origin only through the addition or subtraction of a plain number.
//!
//! That lets buffers overlap or be neighbours. After a mask, a difference between two buffers, or a
//! choice on unknown data, an address has no origin and is not checked.

use device_repr_ptx::analysis::Origins;
use device_repr_ptx::integer::{self, Comparison, IntegerType, Operation};

/// A position in a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub parameter: u16,
    pub offset: u16,
}

impl Place {
    /// `None` for a position that no kernel's parameters reach.
    pub fn new(parameter: usize, offset: impl TryInto<u16>) -> Option<Self> {
        Some(Self { parameter: parameter.try_into().ok()?, offset: offset.try_into().ok()? })
    }

    pub fn origin(self) -> Origins {
        Origins::argument(self.parameter.into(), self.offset.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub bits: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Unknown,
    /// A number that is not derived from any address.
    Number,
    /// Derived from a small 64-bit argument. It behaves as a number, but if the kernel uses it as
    /// an address, then a finding names this argument.
    Small(Place),
    /// Derived from an argument that is a pointer, or is large enough to be one.
    Pointer(Place),
    /// Known, but made from addresses in a way that leaves its origin unclear.
    Mixed,
    /// An address that the driver chooses. The bits are its distance from the window's start.
    Within(Window),
}

/// A piece of memory whose address we cannot know, though we can know distances within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Window {
    /// The variable with this index in the program's list.
    Variable(u16),
    /// All of the thread's frames, one after another. The address is derived from the `frame` with
    /// this index among the program's variables. It and its distance are the same modulo `align`.
    Stack {
        frame: u16,
        align: u8,
    },
    Parameter(u16),
}

impl Kind {
    /// The index of the variable or the frame that such a value is an address in.
    pub fn variable(self) -> Option<u16> {
        match self {
            Self::Within(Window::Variable(index) | Window::Stack { frame: index, .. }) => {
                Some(index)
            }
            _ => None,
        }
    }
}

impl Value {
    pub const UNKNOWN: Self = Self { bits: 0, kind: Kind::Unknown };

    #[inline(always)]
    pub const fn number(bits: u64) -> Self {
        Self { bits, kind: Kind::Number }
    }

    pub const fn within(window: Window, offset: u64) -> Self {
        Self { bits: offset, kind: Kind::Within(window) }
    }

    #[inline(always)]
    pub fn is_number(self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Small(_))
    }

    /// Whether `bits` is what the register holds on the device.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        !matches!(self.kind, Kind::Unknown | Kind::Within(_))
    }

    /// The value as a predicate, if it is known.
    #[inline(always)]
    pub fn truth(self) -> Option<bool> {
        if self.is_exact() { Some(self.bits & 1 == 1) } else { None }
    }
}

/// The result of `operation` on `a`, `b` and `c`, with what it is derived from.
#[inline(always)]
pub(crate) fn evaluate(
    operation: Operation,
    ty: IntegerType,
    a: Value,
    b: Value,
    c: Value,
) -> Value {
    if let (Kind::Number, Kind::Number, Kind::Number) = (a.kind, b.kind, c.kind) {
        return match integer::apply(operation, ty, a.bits, b.bits, c.bits) {
            Some(bits) => Value::number(bits),
            None => Value::UNKNOWN,
        };
    }
    let special = match operation {
        Operation::Copy => Some(a),
        Operation::Select => Some(select(a, b, c)),
        Operation::Add => add(ty, a, b),
        Operation::Subtract => subtract(ty, a, b),
        Operation::Compare(how) => compare(how, ty, a, b),
        Operation::Convert(from) => convert(from, ty, a),
        Operation::ChangeSpace if matches!(a.kind, Kind::Within(_)) => Some(a),
        Operation::And if ty.bits == 1 => decided_by(false, a, b),
        Operation::Or if ty.bits == 1 => decided_by(true, a, b),
        Operation::Or => within_alignment(ty, a, b),
        _ => None,
    };
    match special {
        Some(value) => value,
        None => without_origin(operation, ty, a, b, c),
    }
}

/// The result of an operation that keeps no origin.
fn without_origin(operation: Operation, ty: IntegerType, a: Value, b: Value, c: Value) -> Value {
    if !(a.is_exact() && b.is_exact() && c.is_exact()) {
        return Value::UNKNOWN;
    }
    let Some(bits) = integer::apply(operation, ty, a.bits, b.bits, c.bits) else {
        return Value::UNKNOWN;
    };
    let is_number = a.is_number() && b.is_number() && c.is_number();
    Value { bits, kind: if is_number { Kind::Number } else { Kind::Mixed } }
}

fn select(a: Value, b: Value, condition: Value) -> Value {
    match condition.truth() {
        Some(true) => a,
        Some(false) => b,
        None if a == b => a,
        None => Value::UNKNOWN,
    }
}

/// One predicate that equals `outcome` decides an `and` or an `or`, whatever the other is.
fn decided_by(outcome: bool, a: Value, b: Value) -> Option<Value> {
    if a.truth() == Some(outcome) || b.truth() == Some(outcome) {
        return Some(Value::number(outcome.into()));
    }
    None
}

#[inline(always)]
fn add(ty: IntegerType, a: Value, b: Value) -> Option<Value> {
    let (base, distance) = match (a.kind, b.kind) {
        (Kind::Small(_), Kind::Small(_)) if a.bits >= b.bits => (a, b),
        (_, Kind::Number) => (a, b),
        (Kind::Number | Kind::Small(_), _) => (b, a),
        (_, Kind::Small(_)) => (a, b),
        _ => return None,
    };
    moved(ty, base, distance.bits)
}

fn subtract(ty: IntegerType, a: Value, b: Value) -> Option<Value> {
    if b.is_number() {
        return moved(ty, a, b.bits.wrapping_neg());
    }
    if a.kind == b.kind && matches!(a.kind, Kind::Pointer(_) | Kind::Within(_)) {
        return Some(Value::number(ty.extend(a.bits.wrapping_sub(b.bits))));
    }
    None
}

/// `base + distance`, if `ty` is wide enough for the sum to be an address with the same origin.
#[inline(always)]
fn moved(ty: IntegerType, base: Value, distance: u64) -> Option<Value> {
    let sum = base.bits.wrapping_add(distance);
    let bits = match (base.kind, ty.bits) {
        (Kind::Small(_) | Kind::Pointer(_) | Kind::Within(_), 64) => sum,
        (Kind::Within(_), 32) => sum as i32 as u64,
        _ => return None,
    };
    Some(Value { bits, kind: base.kind })
}

/// Compilers reach a field of an aligned local variable with `or` as well as with `add`.
fn within_alignment(ty: IntegerType, a: Value, b: Value) -> Option<Value> {
    let Kind::Within(Window::Stack { align, .. }) = a.kind else {
        return None;
    };
    if !b.is_number() || b.bits >= align.into() {
        return None;
    }
    moved(ty, a, b.bits & !a.bits)
}

fn convert(from: IntegerType, to: IntegerType, a: Value) -> Option<Value> {
    moved(if from.bits < to.bits { from } else { to }, a, 0)
}

/// The comparisons whose outcome does not depend on where a buffer or a window is.
fn compare(how: Comparison, ty: IntegerType, a: Value, b: Value) -> Option<Value> {
    let is_null_test =
        matches!(how, Comparison::Equal | Comparison::NotEqual) && b.is_number() && b.bits == 0;
    let is_independent = match a.kind {
        Kind::Pointer(_) => ty.bits == 64 && (a.kind == b.kind || is_null_test),
        // Before the window's start or far beyond it, the real address may have wrapped.
        Kind::Within(_) => ty.bits >= 32 && a.kind == b.kind && (a.bits | b.bits) < 1 << 24,
        _ => false,
    };
    if !is_independent {
        return None;
    }
    Some(Value::number(how.holds(ty.number(a.bits).cmp(&ty.number(b.bits))).into()))
}
