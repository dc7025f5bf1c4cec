//! Guards: the tests that each launch applies to those values whose types leave a doubt.
//!
//! A value is tested only as far as the module shows its parameter's type. A buffer in a struct is
//! tested like any other. An integer for a pointer is taken for a length if it is not 0, is below
//! 2^32, and is unknown to the driver.

use std::ops::RangeInclusive;

use super::assignment::Assignment;
use super::compare::{child_path, may_be_filler};
use super::launch::{is_integer, is_wider_integer};
use crate::argument::BufferField;
use crate::image::{Signature, known};
use crate::model::{Member, Scalar, Shape, Type};
use crate::report::{Finding, Rule};

/// A 64-bit integer below this is small: allocations seldom lie that low, and few lengths are higher.
pub(crate) const SMALL: u64 = 1 << 32;

/// No argument is larger. A variable that is larger is a table, whose elements are left alone as a
/// buffer's are, since a guard for each would take far more memory than the table.
const MOST_GUARDED_BYTES: usize = 32 << 10;

/// One test of one integer or address.
#[derive(Debug)]
pub(crate) struct Guard {
    pub parameter: usize,
    /// Where the number is within its argument, as an offset and as a path.
    pub offset: usize,
    path: String,
    pub size: usize,
    /// The kernel's type for it, as C++ spells it.
    expected: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    /// A buffer's address is a multiple of this.
    Aligned(usize),
    /// An integer is null or not small.
    Address,
    /// An integer is in range. `is_signed` is of the host's type.
    Fits { is_signed: bool, range: RangeInclusive<i128> },
    /// An integer means the same with either sign, so its top bit is clear.
    KeepsValue { is_signed: bool },
}

impl Guard {
    /// The guard that an integer argument needs, if any.
    pub(super) fn for_integer(parameter: usize, assignment: &Assignment) -> Option<Self> {
        let (host, kernel) = (assignment.host.unwrapped(), assignment.kernel.unwrapped());
        let test = if kernel.pointee().is_some() && is_integer(host) && host.size == kernel.size {
            Test::Address
        } else if is_wider_integer(assignment) {
            let is_signed = host.scalar() == Some(Scalar::Signed);
            Test::Fits { is_signed, range: range(kernel) }
        } else {
            return None;
        };
        let expected = assignment.kernel.to_string();
        Some(Self { parameter, offset: 0, path: String::new(), size: host.size, expected, test })
    }

    /// A guard for each integer in a value that the kernel reads with the other sign, if `findings`
    /// objects to that. A policy that allows `signedness` says that the bits are meant.
    pub(super) fn for_signs(assignment: &Assignment, findings: &[Finding]) -> Vec<Self> {
        let (mut guards, parameter) = (Vec::new(), assignment.index.unwrap_or(0));
        let has_other_sign = findings.iter().any(|finding| finding.rule == Rule::Signedness);
        let size = assignment.host.size;
        if !has_other_sign || size != assignment.kernel.size || size > MOST_GUARDED_BYTES {
            return guards;
        }
        each_integer(assignment.host, 0, "", &mut |host, offset, path| {
            let Some(kernel) = assignment.kernel.leaf_at(offset) else { return };
            if is_integer(kernel) && kernel.size == host.size && kernel.scalar() != host.scalar() {
                guards.push(Self {
                    parameter,
                    offset,
                    path: path.to_owned(),
                    size: host.size,
                    expected: kernel.to_string(),
                    test: Test::KeepsValue { is_signed: host.scalar() == Some(Scalar::Signed) },
                });
            }
        });
        guards
    }

    /// The guard that a buffer needs where the kernel takes `pointer`, if any.
    pub(super) fn for_buffer(
        parameter: usize,
        buffer: &BufferField,
        pointer: Type,
    ) -> Option<Self> {
        let align = least_alignment(pointer.pointee()?.0);
        if align <= 1 {
            return None;
        }
        Some(Self {
            parameter,
            offset: buffer.offset,
            path: buffer.path.clone(),
            size: size_of::<u64>(),
            expected: pointer.to_string(),
            test: Test::Aligned(align),
        })
    }

    /// The alignment that the guard asks of a buffer, if that is its test.
    #[cfg(feature = "cudarc")]
    pub(super) fn alignment(&self) -> Option<usize> {
        match self.test {
            Test::Aligned(align) => Some(align),
            _ => None,
        }
    }

    pub fn rule(&self) -> Rule {
        match self.test {
            Test::Aligned(_) => Rule::MisalignedBuffer,
            Test::Address => Rule::LengthForPointer,
            Test::Fits { .. } => Rule::IntegerOverflow,
            Test::KeepsValue { .. } => Rule::SignChange,
        }
    }

    /// Whether `bits`, an address or an integer, is surely fine. One that fails may be fine too, if it
    /// is a small address that the driver knows, or is that of an empty buffer.
    #[inline]
    pub fn passes(&self, bits: u128) -> bool {
        match &self.test {
            Test::Aligned(align) => bits as usize & (align - 1) == 0,
            Test::Address => bits == 0 || bits >= SMALL.into(),
            Test::Fits { is_signed: true, range } => range.contains(&self.sign_extended(bits)),
            Test::Fits { is_signed: false, range } => bits <= *range.end() as u128,
            Test::KeepsValue { .. } => self.sign_extended(bits) >= 0,
        }
    }

    #[inline]
    fn sign_extended(&self, bits: u128) -> i128 {
        let unused_bits = 128 - 8 * self.size;
        ((bits as i128) << unused_bits) >> unused_bits
    }

    /// The finding for an argument that does not pass, unless it is fine after all.
    #[cold]
    pub fn finding(
        &self,
        signature: &Signature,
        bits: u128,
        is_address: fn(u64) -> bool,
        is_empty_buffer: impl Fn() -> bool,
    ) -> Option<Finding> {
        let is_fine = match self.test {
            Test::Address => is_address(bits as u64),
            // A kernel reads nothing of an empty buffer, so where that starts does not matter.
            Test::Aligned(_) => is_empty_buffer(),
            Test::Fits { .. } | Test::KeepsValue { .. } => false,
        };
        let name = signature.parameters()[self.parameter].name();
        (!is_fine).then(|| self.finding_at(Some(self.parameter), name, bits))
    }

    /// The finding for the variable `name`, unless `value` passes.
    ///
    /// # Safety
    ///
    /// The guard was made for a `T`.
    #[cfg(feature = "cudarc")]
    pub(super) unsafe fn judge_variable<T>(&self, name: &str, value: &T) -> Option<Finding> {
        let mut bits = [0; 16];
        let start = std::ptr::from_ref(value).cast::<u8>().wrapping_add(self.offset);
        // SAFETY: in a `T`, an integer of `size` bytes lies at `offset`, and it has no padding.
        bits[..self.size].copy_from_slice(unsafe { std::slice::from_raw_parts(start, self.size) });
        let bits = u128::from_le_bytes(bits);
        (!self.passes(bits)).then(|| self.finding_at(None, Some(name), bits))
    }

    fn finding_at(&self, argument: Option<usize>, name: Option<&str>, bits: u128) -> Finding {
        let kernel = &self.expected;
        let number = |is_signed: bool| {
            if is_signed { self.sign_extended(bits).to_string() } else { bits.to_string() }
        };
        let (message, help) = match &self.test {
            Test::Aligned(align) => (
                format!(
                    "the buffer starts at {bits:#x}, which is {} past a multiple of {align}, and the \
                     kernel's `{kernel}` needs an alignment of {align}",
                    bits as usize % align
                ),
                format!("start the view at a multiple of {align} bytes"),
            ),
            Test::Address => (
                format!(
                    "the kernel takes a pointer, and {bits} is not an address that the driver knows"
                ),
                "check the order of the arguments, since the value looks like a length".to_owned(),
            ),
            Test::Fits { is_signed, range } => {
                let (value, least, most) = (number(*is_signed), range.start(), range.end());
                (
                    format!(
                        "{value} does not fit the kernel's `{kernel}`, which takes {least} to {most}"
                    ),
                    "widen the kernel's parameter, or split the work into several launches"
                        .to_owned(),
                )
            }
            Test::KeepsValue { is_signed } => {
                let (ours, theirs) = (number(*is_signed), number(!is_signed));
                (
                    format!("Rust passes {ours}, and the kernel's `{kernel}` reads it as {theirs}"),
                    "give both sides one sign; if the bits are meant, convert with `as`".to_owned(),
                )
            }
        };
        Finding::new(self.rule(), message, help).at(argument, name, &self.path)
    }
}

/// All that can be said of a small address without a driver: no system puts memory below 64 KiB.
pub(crate) fn may_be_address(address: u64) -> bool {
    address >= 1 << 16
}

/// Visits the integers that every value of the host's type `ty` has, with their offsets and paths.
/// Those in unions and in enums may be uninitialised, and filler means nothing.
fn each_integer(ty: Type, offset: usize, path: &str, visit: &mut impl FnMut(Type, usize, &str)) {
    match &ty.shape {
        Shape::Struct(members) => {
            for member in members.iter().filter(|member| !may_be_filler(member, ty)) {
                let path = child_path(path, &member.name);
                each_integer(ty.get(member.ty), offset + member.offset, &path, visit);
            }
        }
        &Shape::Array { of, len } if ty.size > 0 => {
            for index in 0..len {
                let offset = offset + index * ty.get(of).size;
                each_integer(ty.get(of), offset, &format!("{path}[{index}]"), visit);
            }
        }
        _ if is_integer(ty) => visit(ty, offset, path),
        _ => {}
    }
}

/// The values that survive being cut to `kernel`. Where its sign is unknown, those of either.
fn range(kernel: Type) -> RangeInclusive<i128> {
    let half = 1_i128 << (8 * kernel.size - 1);
    match kernel.scalar() {
        Some(Scalar::Bool) => 0..=1,
        Some(Scalar::Signed) => -half..=half - 1,
        Some(Scalar::Unsigned) => 0..=(half - 1) + half,
        _ => -half..=(half - 1) + half,
    }
}

/// An alignment that `ty` surely has. DWARF gives none, and a packed struct may look like any
/// other, so a struct counts only through the CUDA vectors among its own fields.
fn least_alignment(ty: Type) -> usize {
    let of_vector = |ty: Type| known::vector(&ty.name).map(|(_, _, align)| align);
    let of_member = |member: &Member| {
        let align = of_vector(ty.get(member.ty))?;
        let is_packed = !member.offset.is_multiple_of(align) || !ty.size.is_multiple_of(align);
        if is_packed { None } else { Some(align) }
    };
    match ty.shape {
        Shape::Scalar(Scalar::BitField) => 1,
        Shape::Scalar(_) | Shape::Enum(_) | Shape::Pointer { .. } => ty.size,
        Shape::Array { of, .. } => least_alignment(ty.get(of)),
        _ => of_vector(ty).or_else(|| ty.members().iter().filter_map(of_member).max()).unwrap_or(1),
    }
}
