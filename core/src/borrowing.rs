//! Descriptors of arguments that borrow buffers. None of it is public API.
//!
//! Such a descriptor does not describe the Rust type. It describes what the kernel gets: a pointer
//! for each buffer, and fields laid out as C would.

use crate::derive::check_cap;
use crate::descriptor::{Field, Kind, Layout};

/// How an argument borrows a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Borrow {
    /// With `&`.
    Shared,
    /// With `&`, for a pointer that is not `const` and that the user says is only read.
    AssumedConst,
    /// With `&mut`.
    Mutable,
    /// With `&mut`, for several pointers at once, of which some may be `const`.
    InPlace,
}

impl Borrow {
    /// Whether it is with `&mut`, and so lets a safe launch write the buffer.
    #[inline]
    pub const fn is_mutable(self) -> bool {
        matches!(self, Self::Mutable | Self::InPlace)
    }
}

/// The descriptor of a buffer, from that of a pointer to its element.
pub const fn buffer_layout(pointer: &Layout, borrow: Borrow) -> Layout {
    Layout { borrow: Some(borrow), has_buffers: true, ..*pointer }
}

/// The descriptor of `T`, which is an array of `len` arguments.
pub const fn array_layout<T>(element: &'static Layout, len: usize) -> Layout {
    let layout = Layout::sized::<T>(Kind::Array(element, len), element.size * len, element.align);
    Layout { has_buffers: element.has_buffers, ..layout }
}

/// The descriptor of `T`, which is a struct of arguments. `fields` have been placed, and `align` is
/// what a `repr(align)` asks for, or 1.
#[track_caller]
pub const fn struct_layout<T>(
    name: &str,
    cap: usize,
    mut align: usize,
    fields: &'static [Field],
) -> Layout {
    let (mut rest, mut end, mut has_buffers) = (fields, 0, false);
    while let [field, others @ ..] = rest {
        if field.layout.align > align {
            align = field.layout.align;
        }
        end = field.offset + field.layout.size;
        has_buffers |= field.layout.has_buffers;
        rest = others;
    }
    check_cap(name, align, cap);
    let layout = Layout::sized::<T>(Kind::Struct(fields), end.next_multiple_of(align), align);
    Layout { has_buffers, ..layout }
}

/// A field of such a struct, before it is placed.
pub const fn unplaced(name: &'static str, layout: &'static Layout) -> Field {
    Field { name, offset: 0, layout }
}

/// Whether there is a buffer anywhere in the argument.
pub const fn has_buffers(layout: &Layout) -> bool {
    layout.has_buffers
}
