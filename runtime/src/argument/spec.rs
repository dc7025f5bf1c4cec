//! What is known of an argument at compile time.

use device_repr_core::Layout;

/// The type of an argument, as the check needs it.
#[derive(Debug)]
pub struct Spec {
    /// What the kernel gets. For a buffer, that is a pointer to its element.
    pub(crate) layout: &'static Layout,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
pub(crate) enum Role {
    Value,
    Buffer,
    MutableBuffer,
    /// Stands for two parameters.
    Scratch,
}

impl Spec {
    pub(super) const fn new(layout: &'static Layout, role: Role) -> Self {
        Self { layout, role }
    }

    /// How many of the kernel's parameters the argument fills.
    #[inline]
    pub(crate) fn parameter_count(&self) -> usize {
        if self.role == Role::Scratch { 2 } else { 1 }
    }
}
