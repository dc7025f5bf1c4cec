//! What is known of an argument at compile time.

use device_repr_core::__private::{Borrow, has_buffers};
use device_repr_core::{Field, Layout};

use crate::model::{Kind, LayoutDetails};

/// The type of an argument, as the check needs it.
#[derive(Debug)]
pub struct Spec {
    /// What the kernel gets. For a buffer, that is a pointer to its element.
    pub(crate) layout: &'static Layout,
    /// How many of the kernel's parameters the argument fills, each with the same bytes.
    pub(crate) parameter_count: usize,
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
        Self { layout, parameter_count: 1 }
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

    /// The argument's buffers, by offset.
    pub(crate) fn buffers(&self) -> Vec<BufferField> {
        let mut buffers = Vec::new();
        add_buffers(self.layout, 0, "", &mut buffers);
        buffers
    }
}

fn add_buffers(layout: &'static Layout, offset: usize, path: &str, buffers: &mut Vec<BufferField>) {
    if !has_buffers(layout) {
        return;
    }
    if let Some(borrow) = layout.buffer_borrow() {
        buffers.push(BufferField { offset, path: path.to_owned(), borrow });
    } else if let Kind::Array(element, len) = layout.kind() {
        for index in 0..len {
            add_buffers(
                element,
                offset + index * element.size(),
                &format!("{path}[{index}]"),
                buffers,
            );
        }
    } else {
        for field in layout.fields() {
            let path = format!("{path}.{}", field.name());
            add_buffers(field.layout(), offset + field.offset(), &path, buffers);
        }
    }
}
