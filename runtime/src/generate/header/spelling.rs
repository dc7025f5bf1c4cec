//! Rust types in C++.

use device_repr_core::__private::{ALIGNED_NAME, Borrow};
use device_repr_core::{DeviceLayout, Layout};

use super::names::type_name;
use crate::error::Result;
use crate::model::{Kind, LayoutDetails};

/// Whether the header has to define the type.
pub(super) fn is_defined_here(layout: &Layout) -> bool {
    let is_marker =
        ["()", "core::marker::PhantomData<"].iter().any(|marker| layout.path().starts_with(marker));
    let is_derived = matches!(layout.kind(), Kind::Struct(_) | Kind::Union(_) | Kind::Enum { .. });
    is_derived
        && layout.cuda_name().is_none()
        && layout.maybe_uninit_content().is_none()
        && !is_marker
}

/// The type whose name a declaration of `layout` has, inside any arrays, pointers and wrappers.
pub(super) fn named_type(layout: &'static Layout) -> &'static Layout {
    let inner = match (layout.kind(), layout.cuda_name()) {
        (Kind::Array(element, _), _) => Some(element),
        (Kind::Struct([value]), Some(ALIGNED_NAME)) => Some(value.layout()),
        _ => layout.pointee().or(layout.maybe_uninit_content()),
    };
    inner.map_or(layout, named_type)
}

/// The alignment of what [`declare`] writes. Opaque bytes have lost theirs.
pub(super) fn natural_align(layout: &Layout) -> usize {
    if let Some(content) = layout.maybe_uninit_content() {
        return natural_align(content);
    }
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
    if let Some(content) = layout.maybe_uninit_content() {
        return declare_qualified(content, name, locals, qualifier);
    }
    let grouped = if name.starts_with('*') { format!("({name})") } else { name.to_owned() };
    let base = match (layout.kind(), layout.cuda_name()) {
        (Kind::Struct([value]), Some(ALIGNED_NAME)) if layout.size() > 0 => {
            format!("{ALIGNED_NAME}<{}, {}>", declare(value.layout(), "", locals)?, layout.align())
        }
        (_, Some(cuda)) if layout.size() > 0 => unhidden(cuda, locals),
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
        (Kind::Struct(_) | Kind::Union(_) | Kind::Enum { .. }, _) if is_defined_here(layout) => {
            unhidden(&type_name(layout)?, locals)
        }
        // C++ has nothing of size 0, and only a pointer gets here.
        _ => "void".to_owned(),
    };
    let rest = name.trim_start_matches('*');
    let stars = &name[..name.len() - rest.len()];
    let space = if rest.is_empty() || rest.starts_with('[') { "" } else { " " };
    Ok(format!("{qualifier}{base}{stars}{space}{rest}"))
}

/// The name of a global type, with `::` before it if one of `locals` would hide it.
fn unhidden(ty: &str, locals: &[String]) -> String {
    if locals.iter().any(|local| local == ty) { format!("::{ty}") } else { ty.to_owned() }
}
