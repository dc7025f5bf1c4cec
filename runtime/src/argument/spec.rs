//! What is known of an argument at compile time.

use std::ffi::c_void;

use device_repr_core::__private::{Borrow, has_buffers};
use device_repr_core::{DeviceLayout, DevicePointer, Field, Layout};

use crate::model::{Kind, LayoutDetails};

/// The type of an argument, as the check needs it.
#[derive(Debug)]
pub struct Spec {
    /// What the kernel gets. For a buffer, that is a pointer to its element.
    pub(crate) layout: &'static Layout,
    /// How many of the kernel's parameters the argument fills, each with the same bytes.
    pub(crate) parameter_count: usize,
    /// Whether it is always a null pointer.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
    pub(crate) is_null: bool,
}

/// What one parameter is given.
pub(crate) struct Given {
    pub layout: &'static Layout,
    /// Which of its pointers are buffers, by offset.
    pub buffers: Vec<BufferField>,
}

/// A buffer that an argument is, or holds at any depth.
pub(crate) struct BufferField {
    /// Where its address is in the argument.
    pub offset: usize,
    /// The way to it, such as `.lights` or `.layers[2]`.
    pub path: String,
    pub borrow: Borrow,
}

impl Spec {
    /// An argument that fills one parameter.
    pub const fn new(layout: &'static Layout) -> Self {
        Self { layout, parameter_count: 1, is_null: false }
    }

    /// An argument that fills each of its parameters with a null pointer.
    pub(super) const fn null(parameter_count: usize) -> Self {
        Self { layout: DevicePointer::<c_void>::LAYOUT, parameter_count, is_null: true }
    }

    /// The fields of a struct, at the offsets where the kernel gets them.
    #[inline]
    pub const fn fields(&self) -> &'static [Field] {
        self.layout.fields()
    }

    /// The layout of the argument as a part of another.
    #[track_caller]
    pub(super) const fn as_part(&self) -> &'static Layout {
        assert!(
            self.parameter_count == 1,
            "`TritonScratch` fills two parameters, so it cannot be a field or an element; end the argument list with it"
        );
        self.layout
    }

    /// Whether any of these arguments is or holds one of cudarc's buffers.
    pub(crate) const fn any_has_buffers(mut specs: &[&Self]) -> bool {
        while let [spec, rest @ ..] = specs {
            if has_buffers(spec.layout) {
                return true;
            }
            specs = rest;
        }
        false
    }

    /// What the argument gives each parameter that it fills.
    pub(crate) fn given(&self) -> Given {
        Given { layout: self.layout, buffers: buffers(self.layout, 0, "") }
    }
}

fn buffers(layout: &'static Layout, offset: usize, path: &str) -> Vec<BufferField> {
    if !has_buffers(layout) {
        Vec::new()
    } else if let Some(borrow) = layout.buffer_borrow() {
        vec![BufferField { offset, path: path.to_owned(), borrow }]
    } else if let Kind::Array(element, len) = layout.kind() {
        let in_element =
            |at| buffers(element, offset + at * element.size(), &format!("{path}[{at}]"));
        (0..len).flat_map(in_element).collect()
    } else {
        let in_field =
            |f: &Field| buffers(f.layout(), offset + f.offset(), &format!("{path}.{}", f.name()));
        layout.fields().iter().flat_map(in_field).collect()
    }
}
