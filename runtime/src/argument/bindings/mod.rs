//! What generated bindings need of arguments and fields. Calling the driver is left to `cuda/`.

pub(crate) mod explicit;
pub(crate) mod fields;
pub(crate) mod floats;
pub(crate) mod parameters;
mod pod;
pub(crate) mod safe;

/// Declares the module of bindings that `Bindings::build` has written in the build script.
///
/// ```ignore
/// // After `Bindings::new().file("src/sph.cu").build("sph")` in build.rs:
/// device_repr::include_bindings!(pub mod sph);
/// ```
#[macro_export]
macro_rules! include_bindings {
    ($(#[$attribute:meta])* $visibility:vis mod $name:ident) => {
        $(#[$attribute])*
        #[doc = ""]
        #[doc = "Bindings for CUDA kernels. Start at `SafeKernels`."]
        $visibility mod $name {
            ::core::include!(::core::concat!(
                ::core::env!("OUT_DIR", "this crate has no build script; call `device_repr::Bindings::build` in a build.rs"),
                "/device-repr/",
                // A module that an earlier build has left in the folder must not be found.
                ::core::env!(
                    ::core::concat!("DEVICE_REPR_BINDINGS_", ::core::stringify!($name)),
                    ::core::concat!(
                        "the build script writes no bindings of this name; call `.build(\"",
                        ::core::stringify!($name),
                        "\")` there, or give this module the name that it uses"
                    )
                )
            ));
        }
    };
}

/// Makes a generated struct a list of [`Arguments`](crate::Arguments), in the order given here.
///
/// Users check bindings in, so this syntax is kept for good. What it expands to is not.
#[doc(hidden)]
#[macro_export]
macro_rules! __arguments {
    ($name:ident $(<$($generic:ident),*>)? { $($field:ident: $ty:ty),* $(,)? }) => {
        impl $(<$($generic),*>)? $crate::__private::SealedArguments for $name $(<$($generic),*>)? {}

        impl $(<$($generic: $crate::Argument),*>)? $crate::Arguments for $name $(<$($generic),*>)? {
            const SPECS: &'static [&'static $crate::__private::Spec] =
                &[$(<$ty as $crate::Argument>::SPEC),*];

            #[inline(always)]
            unsafe fn __push(&mut self, _launch: &mut $crate::__private::Prepared) {
                // This refuses a field that is listed twice, and so would be borrowed twice.
                let Self { $($field: _,)* .. } = self;
                $(
                    // Unlike `self.field`, a pattern never goes through `Deref` to another value.
                    let Self { $field: argument, .. } = self;
                    // SAFETY: our caller neither moves, changes nor drops the struct while the
                    // launch is used, so each field stays in place and keeps its borrows.
                    unsafe { $crate::__private::push(_launch, argument, ::core::marker::PhantomData::<$ty>) };
                )*
            }
        }
    };
}

/// Appends `argument` to `launch`, for the macro above. The type comes last, so that `argument` must
/// have it, and cannot be coerced to it through `Deref`.
///
/// # Safety
///
/// `argument` is not moved, changed or dropped for as long as `launch` is used.
#[inline(always)]
pub unsafe fn push<A: super::Argument>(
    launch: &mut super::Prepared,
    argument: &mut A,
    _: std::marker::PhantomData<A>,
) {
    // SAFETY: our caller keeps the argument in place, and with it what it borrows.
    unsafe { launch.push(argument) }
}
