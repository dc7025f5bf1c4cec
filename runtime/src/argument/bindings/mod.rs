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
///
/// The module's source is `device-repr/sph.rs` in the build script's `OUT_DIR`. Each kernel is looked
/// up when it is first used. `SafeKernels { unchecked: kernels }` makes the safe methods of a `Kernels`.
/// The manual has the common cases, and these are the rarer ones.
///
/// # Types
///
/// Every type is `Clone`, `Copy` and `Debug`. It is `PartialEq` unless it holds a union, bit-fields
/// or `_pad`, and `bytemuck::Pod` if it has only aligned numbers and no padding. Structs can be nested
/// 100 deep, and their `Borrowed` forms 24 deep. Beyond that, rustc may ask you to raise its
/// `recursion_limit`.
///
/// - Instances of a template whose layouts differ in more than their first type argument are each a
///   struct of their own.
/// - A base's field that the struct hides gets its offset, as in `n_at_0`.
/// - Bit-fields are bytes in `_bitfield`, and several runs of them get their offsets, as in
///   `_bitfield_at_8`. A signed `char` one is an `i8`. In a union a bit-field has only the bytes.
/// - A gap that Rust would not leave is a field `_pad`, and later ones get their offsets. A packed
///   member that Rust cannot pack is an `Unaligned<T>`.
/// - A union becomes plain fields if it is anonymous or has an anonymous struct, and its members only
///   rename the same values. The fields are those of the first anonymous struct, or else the first
///   whole member, and their documentation lists the other names. It stays a union if its members
///   differ in type, have bit-fields or cover one another's padding, or if one is shorter than
///   another that has a `bool`, an enum or a pointer. So does one whose named members are different
///   things, as in `union { Sphere sphere; Box box; }`. Several such unions get their first members'
///   names, as in `anonymous_whole`.
/// - A `CUtensorMap` parameter takes cudarc's. Elsewhere it is a `CUtensorMapSt`, which has the same
///   field `opaque`.
/// - A `const` variable gives a `ConstSymbol`, which has no `write`.
///
/// `Default` gives C++'s `T{}`, in which a null pointer to a member is -1. A struct has none if:
///
/// - the value is no constant, has an enum that Rust cannot hold, or differs between your files;
/// - it has an initialiser or a pointer to a member, and nvcc will not tell the rest: a `mutable` or
///   `volatile` member, a hidden field, or over 2,048 members and elements;
/// - it has an initialiser after a union without one, as in `Val v; int n = 1;`, where `Val v{};`
///   would do;
/// - it holds a pointer to a member function, or hides a base's `long`, which could be a pointer to a
///   member.
///
/// # Names
///
/// A Rust name has only ASCII letters, digits and `_`. The C++ name appears only in comments and
/// strings.
///
/// - A parameter without a name is `arg1`, by its position. `fill<char>` is `fill_char`.
/// - A struct that is called `StepArgs` already keeps that name, and the arguments are
///   `StepKernelArgs`. Beside a struct called `SafeKernels`, the safe methods are on `SafeKernels_`.
/// - A kernel outside any namespace keeps its name if its rivals have another number of parameters.
/// - A number in a name means that number. For `template <int M>`, the instance `scale<MODE_A>` is
///   `scale_0`, and that stays `scale<0>` when `MODE_A` gets another value. Declare it as
///   `template <Mode M>` to get `scale_mode_a`.
///
/// # Generic methods
///
/// - The element is the type in which the kernels' parameters differ. Of several, a buffer's is
///   preferred. A parameter whose type merely follows from it, such as a wider `sum`, has the
///   associated type `T::Sum`.
/// - A parameter such as `typename Traits<T>::Type*` shows `T` only where that type is `T` itself or
///   a vector of it.
/// - `family("fill", ["fill<*"])` joins a template's instances from several files.
/// - The kernel for a plain `char` has only its own method, since it may have a sign that `u8` has not.
/// - If only some of the kernels can be checked, the safe method asks for `SafeFillElement`, which
///   only their types have.
/// - If one of the types is or holds a `bool` or an enum, generic code that lends a safe method a
///   `&mut` buffer adds the bound `device_repr::bindings::AnyBytes`.
/// - `T::FILL` is the kernel for `T`, so `T::FILL.dry_run()` tests generic code.
///
/// # What a file leaves out
///
/// Only a build script, `device-repr nvcc` and `toolchain::nvcc` record all that bindings need. In a
/// file from NVRTC, from `annotate` or from an earlier release:
///
/// - A struct has no `Default`, and a bit-field of plain `char` has no getter or setter.
/// - The alignment of a struct that is only pointed to is inferred from its fields, and can be too low.
/// - Types of one name in two namespaces may get a hash.
/// - An enumerator in a template argument may be known only by its value, as it always is without
///   attached types. The method then says so, as `act_value_1` does.
///
/// In any file, a pointer to a function, or to a type that the file never looks inside, may take a
/// buffer of any element. nvcc also drops the name and type of a tensor map or a large struct that the
/// kernel does not use, so that one is `arg1` or the like, and takes any argument. A kernel is left out
/// if its parameters differ between a fatbin's architectures. The build warns with the reason, which
/// the documentation of `Kernels` repeats.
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
