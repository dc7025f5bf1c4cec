//! Descriptors of the standard library's wrappers.

use core::mem::{ManuallyDrop, MaybeUninit};
use core::num::{Saturating, Wrapping};

use crate::derive::{AnyBytes, ZeroValid, field};
use crate::descriptor::{Described, DeviceLayout, Kind, Layout};

/// Each of these is `repr(transparent)` and takes the values of its content, so it has its content's
/// descriptor. A `ManuallyDrop` hides no drop glue, since a `DeviceLayout` type has none.
macro_rules! transparent {
    ($($wrapper:ident)*) => {$(
        crate::__implement!(#[diagnostic::do_not_recommend]
            ours [<T>] $wrapper<T>, [T: DeviceLayout,], described [T: Described,],
            zero [T: ZeroValid], any [T: AnyBytes], T::__LAYOUT);
    )*};
}

transparent!(ManuallyDrop Saturating Wrapping);

// It is described as the union that it is. A union's members are compared with the kernel's types,
// but nothing reads or validates their bytes, which here may be uninitialised.
crate::__implement!(#[diagnostic::do_not_recommend]
    ours [<T>] MaybeUninit<T>, [T: DeviceLayout,], described [T: Described,], zero [], any [],
    &Layout {
        is_maybe_uninit: true,
        ..Layout::new::<Self>(Kind::Union(&[field("0", 0, T::__LAYOUT, true)]))
    }
);
