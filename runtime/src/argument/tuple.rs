//! Argument lists whose types are known at compile time.

use super::Argument;
use super::prepared::Prepared;
use super::spec::Spec;

/// A tuple of up to 32 [`Argument`]s, or a kernel's struct of arguments from generated bindings. It
/// cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of kernel arguments",
    note = "pass a tuple: `(a, b)`, `(a,)` or `()`; for more than 32, use the builder"
)]
pub trait Arguments: Sealed {
    #[doc(hidden)]
    const SPECS: &'static [&'static Spec];

    /// Appends every argument to `launch`.
    ///
    /// # Safety
    ///
    /// `self` is not moved, changed or dropped for as long as `launch` is used.
    #[doc(hidden)]
    unsafe fn __push(&mut self, launch: &mut Prepared);
}

/// Only the tuples here and the macro that bindings call implement it.
pub trait Sealed {}

macro_rules! tuples {
    (@one $($t:ident)*) => {
        impl<$($t),*> Sealed for ($($t,)*) {}

        impl<$($t: Argument),*> Arguments for ($($t,)*) {
            const SPECS: &'static [&'static Spec] = &[$($t::SPEC),*];

            #[inline(always)]
            unsafe fn __push(&mut self, _launch: &mut Prepared) {
                #[allow(non_snake_case)]
                let ($($t,)*) = self;
                $(
                    // SAFETY: the caller neither moves nor drops the tuple while the launch is used, so
                    // each value stays where it is, and each borrow lasts.
                    unsafe { _launch.push::<$t>($t) };
                )*
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z Aa Ab Ac Ad Ae Af);
