//! All that the dry run knows of one launch.

use std::ops::Range;

use device_repr_core::{Field, Layout, Variant};

use super::machine::value::{self, Place, Value};
use super::program::ArgumentRead;
use crate::check::geometry::Geometry;
use crate::check::guard::{Guard, SMALL};
use crate::model::validity::selected;
use crate::model::{Kind, LayoutDetails, Scalar};

/// The geometry, the arguments and the buffers of a launch. It can be cleared and filled again
/// without allocating.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launch {
    /// Its cluster is `None` if that is not known, and `[1, 1, 1]` if it is known to have none.
    pub geometry: Geometry,
    /// In any order. An address among the arguments that is not listed here is a raw address.
    pub buffers: Vec<Buffer>,
    parameters: Vec<Parameter>,
    /// Every parameter, one after another. Those that are not known are 0.
    bytes: Vec<u8>,
    /// What each of `bytes` is part of.
    roles: Vec<Role>,
    /// Those that were set one by one in parameters without a layout: their range of `bytes`, their
    /// path and their own layout.
    fields: Vec<(Range<usize>, String, &'static Layout)>,
}

/// Memory of a known length, whose address is among the arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub parameter: usize,
    /// Where in the parameter the address is. The parameter's layout gives the path for messages.
    pub offset: usize,
    /// Where the buffer starts, which is normally what the parameter holds.
    pub address: u64,
    pub bytes: u64,
    pub element_size: usize,
    /// Whether the way in which it is borrowed lets the kernel write it.
    pub is_writable: bool,
}

#[derive(Clone, Debug)]
struct Parameter {
    range: Range<usize>,
    layout: Option<&'static Layout>,
}

/// What a byte of an argument is part of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Unknown,
    Number,
    /// A 64-bit integer, which may be an address.
    Wide,
    Pointer,
}

impl Launch {
    /// Removes the arguments and the buffers.
    #[inline]
    pub fn clear(&mut self) {
        self.buffers.clear();
        self.parameters.clear();
        self.bytes.clear();
        self.roles.clear();
        self.fields.clear();
    }

    /// Adds a parameter of which nothing is known.
    #[inline]
    pub fn push_unknown(&mut self, size: usize) {
        self.push(size, None);
    }

    /// Gives a value to a number or a pointer at `offset` in the last parameter, which was added by
    /// [`push_unknown`](Self::push_unknown). Messages call it `path`. Anything else stays unknown.
    #[cfg(feature = "cli")]
    pub fn set_field(&mut self, path: String, offset: usize, layout: &'static Layout, bits: u128) {
        let start = self.parameters.last().map_or(0, |last| last.range.start) + offset;
        let range = start..start + layout.size();
        if let Some(role) = uniform_role(layout)
            && let Some(bytes) = self.bytes.get_mut(range.clone())
            && let Some(bits) = bits.to_le_bytes().get(..bytes.len())
        {
            bytes.copy_from_slice(bits);
            self.roles[range.clone()].fill(role);
            self.fields.push((range, path, layout));
        }
    }

    /// Adds a parameter. Its padding, unions, opaque fields and the payloads of variants that are
    /// not selected are never read, and stay unknown.
    ///
    /// # Safety
    ///
    /// `value` points to `layout.size()` readable bytes, in which every number, pointer and enum tag
    /// that `layout` describes, outside unions and unselected variants, is initialised.
    #[inline]
    pub unsafe fn push_value(&mut self, layout: &'static Layout, value: *const u8) {
        // Most arguments are one pointer or one number, which a copy of fixed size moves fastest.
        // SAFETY: a layout with one role is all numbers or all pointers, with no padding, and the
        // caller promises that those are initialised. That promise is also what `fill` needs.
        unsafe {
            match (uniform_role(layout), layout.size()) {
                (Some(role), 8) => self.push_whole(layout, value.cast::<[u8; 8]>().read(), role),
                (Some(role), 4) => self.push_whole(layout, value.cast::<[u8; 4]>().read(), role),
                (_, size) => {
                    let start = self.push(size, Some(layout));
                    self.fill(start, layout, value);
                }
            }
        }
    }

    #[inline]
    fn push_whole<const N: usize>(&mut self, layout: &'static Layout, bytes: [u8; N], role: Role) {
        let start = self.bytes.len();
        self.parameters.push(Parameter { range: start..start + N, layout: Some(layout) });
        self.bytes.extend_from_slice(&bytes);
        self.roles.extend_from_slice(&[role; N]);
    }

    #[inline]
    fn push(&mut self, size: usize, layout: Option<&'static Layout>) -> usize {
        let start = self.bytes.len();
        self.parameters.push(Parameter { range: start..start + size, layout });
        self.bytes.resize(start + size, 0);
        self.roles.resize(start + size, Role::Unknown);
        start
    }

    /// Copies the known bytes of `value` to `start`, and notes their roles.
    ///
    /// # Safety
    ///
    /// As for [`push_value`](Self::push_value).
    unsafe fn fill(&mut self, start: usize, layout: &'static Layout, value: *const u8) {
        if let Some(role) = uniform_role(layout) {
            let range = start..start + layout.size();
            // SAFETY: a layout with one role is all numbers or all pointers, with no padding, and
            // the caller promises that those are initialised.
            let bytes = unsafe { std::slice::from_raw_parts(value, layout.size()) };
            self.bytes[range.clone()].copy_from_slice(bytes);
            self.roles[range].fill(role);
            return;
        }
        let fields = match layout.kind() {
            Kind::Struct(fields) => fields,
            Kind::Enum { tag, variants } => {
                // SAFETY: an enum begins with its tag, which the caller promises is initialised.
                unsafe { self.fill(start, tag, value) };
                self.variant_at(start, tag, variants).map_or(&[][..], Variant::fields)
            }
            Kind::Array(element, _) if element.size() > 0 => {
                for offset in (0..layout.size()).step_by(element.size()) {
                    // SAFETY: an element lies within its array, so the caller's promise covers it.
                    unsafe { self.fill(start + offset, element, value.add(offset)) };
                }
                return;
            }
            _ => return,
        };
        for field in fields {
            // SAFETY: a field of a struct or of the selected variant lies within its parent, so the
            // caller's promise covers it.
            unsafe { self.fill(start + field.offset(), field.layout(), value.add(field.offset())) };
        }
    }

    fn variant_at(
        &self,
        start: usize,
        tag: &Layout,
        all: &'static [Variant],
    ) -> Option<&'static Variant> {
        selected(all, self.integer(start, tag.size()), tag.size())
    }

    fn integer(&self, start: usize, size: usize) -> u128 {
        self.bytes[start..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    /// The integer or the address that `guard`, which was made for these arguments, tests.
    pub(super) fn guarded(&self, guard: &Guard) -> u128 {
        self.integer(self.parameters[guard.parameter].range.start + guard.offset, guard.size)
    }

    pub(super) fn parameter_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.parameters.iter().map(|parameter| parameter.range.len())
    }

    /// The `size` bytes at `place`, and what they are part of. `size` is at most 8.
    #[inline]
    fn bits(&self, place: Place, size: usize) -> Option<(u64, Role)> {
        let parameter = &self.parameters.get(place.parameter as usize)?.range;
        let start = parameter.start + place.offset as usize;
        if start + size > parameter.end {
            return None;
        }
        let (bytes, roles) = (&self.bytes[start..start + size], &self.roles[start..start + size]);
        // The usual sizes, without a loop.
        let role = roles[0];
        if let Ok(bytes) = bytes.try_into()
            && roles == [role; 8]
        {
            return Some((u64::from_le_bytes(bytes), role));
        }
        if let Ok(bytes) = bytes.try_into()
            && roles == [role; 4]
        {
            return Some((u32::from_le_bytes(bytes).into(), role));
        }
        if roles.iter().any(|role| matches!(role, Role::Unknown | Role::Pointer)) {
            return None;
        }
        Some((self.integer(start, size) as u64, Role::Number))
    }

    /// What `ld.param` gets.
    #[inline]
    pub(super) fn read(&self, ArgumentRead { place, ty }: ArgumentRead) -> Value {
        let Some((bits, role)) = self.bits(place, ty.bytes()) else {
            return Value::UNKNOWN;
        };
        let is_small = (bits as i64).unsigned_abs() < SMALL;
        let kind = match (role, ty.bits) {
            (Role::Wide, 64) if is_small => value::Kind::Small(place),
            (Role::Wide | Role::Pointer, 64) => value::Kind::Pointer(place),
            (Role::Wide | Role::Number, _) => value::Kind::Number,
            (Role::Pointer | Role::Unknown, _) => return Value::UNKNOWN,
        };
        Value { bits: ty.extend(bits), kind }
    }

    /// Makes `read`, which gets a known number, get `value`.
    pub(super) fn set(&mut self, ArgumentRead { place, ty }: ArgumentRead, value: u64) {
        let start =
            self.parameters[usize::from(place.parameter)].range.start + usize::from(place.offset);
        self.bytes[start..][..ty.bytes()].copy_from_slice(&value.to_le_bytes()[..ty.bytes()]);
    }

    #[inline]
    pub(super) fn address_at(&self, place: Place) -> u64 {
        self.bits(place, 8).map_or(0, |(bits, _)| bits)
    }

    /// How many bytes into `buffer` the argument at `place` points. A witness counts from there.
    #[inline]
    pub(super) fn distance_into(&self, buffer: &Buffer, place: Place) -> i64 {
        self.address_at(place).wrapping_sub(buffer.address) as i64
    }

    /// Whether the host's type at `place` is a pointer, and not merely an integer as wide as one.
    #[inline]
    pub(super) fn is_pointer(&self, place: Place) -> bool {
        matches!(self.bits(place, 8), Some((_, Role::Pointer)))
    }

    #[inline]
    pub(super) fn buffer_at(&self, place: Place) -> Option<&Buffer> {
        let (parameter, offset) = (usize::from(place.parameter), usize::from(place.offset));
        self.buffers.iter().find(|buffer| buffer.parameter == parameter && buffer.offset == offset)
    }

    /// Every aligned pointer and 64-bit integer among the arguments, with its value.
    pub(super) fn possible_addresses(&self) -> Vec<(Place, u64)> {
        let mut addresses = Vec::new();
        for (index, size) in self.parameter_sizes().enumerate() {
            for place in (0..size).step_by(8).filter_map(|offset| Place::new(index, offset)) {
                if let Some((bits, Role::Wide | Role::Pointer)) = self.bits(place, 8) {
                    addresses.push((place, bits));
                }
            }
        }
        addresses
    }

    /// The path from a parameter to the innermost field at `place`, such as `.lights[2]`, and that
    /// field's layout.
    pub(super) fn field_at(&self, place: Place) -> (String, Option<&'static Layout>) {
        let mut path = String::new();
        let Some(Parameter { range, layout }) = self.parameters.get(usize::from(place.parameter))
        else {
            return (path, None);
        };
        let (mut start, wanted) = (range.start, range.start + usize::from(place.offset));
        let Some(mut layout) = *layout else {
            let field = self.fields.iter().find(|(bytes, ..)| bytes.contains(&wanted));
            let field = field.filter(|_| range.contains(&wanted));
            return field.map_or((path, None), |(_, path, layout)| (path.clone(), Some(*layout)));
        };
        loop {
            let fields: &[Field] = match layout.kind() {
                Kind::Struct(fields) => fields,
                Kind::Enum { tag, variants } => {
                    self.variant_at(start, tag, variants).map_or(&[], Variant::fields)
                }
                Kind::Array(element, len) if wanted - start < element.size() * len => {
                    let index = (wanted - start) / element.size();
                    path += &format!("[{index}]");
                    (start, layout) = (start + index * element.size(), element);
                    continue;
                }
                _ => &[],
            };
            let holds_it = |field: &&Field| {
                (field.offset()..field.offset() + field.layout().size()).contains(&(wanted - start))
            };
            let Some(field) = fields.iter().find(holds_it) else {
                return (path, Some(layout));
            };
            path += &format!(".{}", field.name());
            (start, layout) = (start + field.offset(), field.layout());
        }
    }
}

/// The role of all the bytes of a number, a pointer, or an array of either.
#[inline]
fn uniform_role(mut layout: &Layout) -> Option<Role> {
    while let Some((element, _)) = layout.array() {
        layout = element;
    }
    match layout.kind() {
        Kind::Scalar(Scalar::Signed | Scalar::Unsigned) if layout.size() == 8 => Some(Role::Wide),
        Kind::Scalar(_) => Some(Role::Number),
        Kind::Pointer(_) => Some(Role::Pointer),
        _ => None,
    }
}
