//! What `tests/gpu/soundness.rs` needs to come from a crate other than its own.

/// Zero is one of its values.
#[derive(Debug, device_repr::DeviceRepr)]
#[repr(u8)]
pub enum Switch {
    Off,
}

/// Declares a struct of this crate's [`Switch`] and a `$second`.
#[macro_export]
macro_rules! after_a_switch {
    ($name:ident, $second:ty) => {
        #[derive(device_repr::DeviceRepr)]
        #[repr(C)]
        struct $name($crate::soundness::Switch, $second);
    };
}
