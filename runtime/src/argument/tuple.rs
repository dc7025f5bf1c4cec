//! Argument lists whose types are known at compile time.

#[cfg(feature = "cudarc")]
use cudarc::driver::CudaStream;

#[cfg(feature = "cudarc")]
use super::Slot;
use super::{Argument, Spec};

/// A tuple of up to 32 [`Argument`]s. It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of kernel arguments",
    note = "pass a tuple: `(a, b)`, `(a,)` or `()`; for more than 32, use the builder"
)]
pub trait Arguments: Sealed {
    #[doc(hidden)]
    const SPECS: &'static [&'static Spec];

    /// The slots may point into `self`.
    #[cfg(feature = "cudarc")]
    #[doc(hidden)]
    fn __slots(&mut self, stream: &CudaStream) -> impl AsRef<[Slot]>;
}

pub trait Sealed {}

macro_rules! tuples {
    (@one $($t:ident)*) => {
        impl<$($t),*> Sealed for ($($t,)*) {}

        impl<$($t: Argument),*> Arguments for ($($t,)*) {
            const SPECS: &'static [&'static Spec] = &[$($t::SPEC),*];

            #[cfg(feature = "cudarc")]
            #[inline(always)]
            fn __slots(&mut self, _stream: &CudaStream) -> impl AsRef<[Slot]> {
                #[allow(non_snake_case)]
                let ($($t,)*) = self;
                [$($t::__slot($t, _stream)),*]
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
