//! `bytemuck::Pod` for generated structs, so that a buffer of numbers can be cast to them.

/// Makes a struct `Pod`, wherever its fields' types are. A struct with padding does not compile.
///
/// Users check bindings in, so this syntax is kept for good. What it expands to is not.
#[doc(hidden)]
#[macro_export]
macro_rules! __pod {
    ($name:ident { $($field:ident: $ty:ty),+ $(,)? }) => {
        const _: () = {
            // These paths go through our crate, since the caller can give another the name `core`.
            $crate::__private::assert!(
                0 $(+ $crate::__private::size_of::<$ty>())+ == $crate::__private::size_of::<$name>(),
                "the struct has padding"
            );
            // This refuses a union, a field that is left out or listed twice, and a wrong type.
            let _ = |__value: $name| {
                let $name { $($field: _),+ } = __value;
                $(
                    let $name { $field: __field, .. } = __value;
                    // Behind a reference in an array, not even `!` is coerced to another type.
                    let __array = [&__field];
                    let _: [&$ty; 1] = __array;
                )+
            };
        };
        // SAFETY: the struct has just these fields, of which zero bytes are a valid value.
        unsafe impl $crate::bindings::bytemuck::Zeroable for $name
        where $(for<'z> $ty: $crate::bindings::bytemuck::Pod),+ {}
        // SAFETY: the struct has just these fields, which are `Pod`. Their sizes add up to its own,
        // so it has no padding, in whichever order they lie.
        unsafe impl $crate::bindings::bytemuck::Pod for $name
        where $(for<'z> $ty: $crate::bindings::bytemuck::Pod),+ {}
    };
}
