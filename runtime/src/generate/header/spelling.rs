//! Rust names and types in C++.

use device_repr_core::__private::{ALIGNED_NAME, Borrow};
use device_repr_core::{DeviceLayout, Layout};

use crate::error::{Error, Result};
use crate::image::known;
use crate::model::{Kind, LayoutDetails};

/// C++'s keywords, and the macros and built-ins that every CUDA file has.
const RESERVED: &str = "\
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else enum explicit export \
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq \
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict \
    return short signed sizeof static static_assert static_cast struct switch template this \
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void \
    volatile wchar_t while xor xor_eq \
    blockDim blockIdx gridDim threadIdx warpSize size_t ptrdiff_t offsetof assert errno linux unix \
    stdin stdout stderr device_repr std half NULL EOF NAN INFINITY FILE";

/// `name` as a C++ identifier: a reserved word gets a `_` after it, and a tuple field one before.
pub(crate) fn identifier(name: &str) -> Result<String> {
    if !name.is_ascii() {
        let problem =
            format!("`{name}` is not ASCII, which not every CUDA compiler takes; rename it");
        return Err(Error::Header { problem });
    }
    Ok(match name {
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => format!("_{name}"),
        _ if RESERVED.split(' ').any(|word| word == name) || known::vector(name).is_some() => {
            format!("{name}_")
        }
        _ => name.to_owned(),
    })
}

/// The name of a derived type. `Range<f64, 3>` is `Range_f64_3`, and `Pair<[u8; 2]>` `Pair_u8x2`.
pub(super) fn type_name(layout: &Layout) -> Result<String> {
    let name = layout
        .name()
        .replace("'_", "")
        .replace("; ", "x")
        .replace('-', "neg")
        .replace("()", "unit");
    let words =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    identifier(&words.collect::<Vec<_>>().join("_"))
}

/// Whether the header has to define the type.
pub(super) fn is_defined_here(layout: &Layout) -> bool {
    let is_marker =
        ["()", "core::marker::PhantomData<"].iter().any(|marker| layout.path().starts_with(marker));
    let is_derived = matches!(layout.kind(), Kind::Struct(_) | Kind::Union(_) | Kind::Enum { .. });
    is_derived && layout.cuda_name().is_none() && !is_marker
}

/// The alignment of what [`declare`] writes. Opaque bytes have lost theirs.
pub(super) fn natural_align(layout: &Layout) -> usize {
    match layout.kind() {
        Kind::Opaque if layout.cuda_name().is_none() => 1,
        Kind::Array(element, _) => natural_align(element),
        _ => layout.align(),
    }
}

/// A declaration of `name`, which may be empty. A type that one of `locals` would hide gets `::`.
pub(crate) fn declare(layout: &Layout, name: &str, locals: &[String]) -> Result<String> {
    declare_qualified(layout, name, locals, "")
}

/// [`declare`] with a `qualifier` on the type, which is empty or `const `.
fn declare_qualified(
    layout: &Layout,
    name: &str,
    locals: &[String],
    qualifier: &str,
) -> Result<String> {
    let grouped = if name.starts_with('*') { format!("({name})") } else { name.to_owned() };
    let base = match (layout.kind(), layout.cuda_name()) {
        (Kind::Struct([value]), Some(ALIGNED_NAME)) if layout.size() > 0 => {
            format!("{ALIGNED_NAME}<{}, {}>", declare(value.layout(), "", locals)?, layout.align())
        }
        (_, Some(cuda)) if layout.size() > 0 => cuda.to_owned(),
        (Kind::Array(element, len), _) if layout.size() > 0 => {
            return declare_qualified(element, &format!("{grouped}[{len}]"), locals, qualifier);
        }
        (Kind::Opaque, _) if layout.size() > 0 => {
            let name = format!("{grouped}[{}]", layout.size());
            return declare_qualified(u8::LAYOUT, &name, locals, qualifier);
        }
        (Kind::Pointer(pointee), _) => {
            let is_shared = layout.buffer_borrow() == Some(Borrow::Shared);
            let (name, qualifier) =
                (format!("*{qualifier}{name}"), if is_shared { "const " } else { "" });
            return declare_qualified(pointee().unwrap_or(<()>::LAYOUT), &name, locals, qualifier);
        }
        _ if is_defined_here(layout) => match type_name(layout)? {
            hidden if locals.contains(&hidden) => format!("::{hidden}"),
            name => name,
        },
        // C++ has nothing of size 0, and only a pointer gets here.
        _ => "void".to_owned(),
    };
    let rest = name.trim_start_matches('*');
    let (stars, space) = (
        &name[..name.len() - rest.len()],
        if rest.is_empty() || rest.starts_with('[') { "" } else { " " },
    );
    Ok(format!("{qualifier}{base}{stars}{space}{rest}"))
}
