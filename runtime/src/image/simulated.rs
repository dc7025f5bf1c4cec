//! What `device-repr-simulator` needs to know of an image. Not public API.

use super::ptx::source;
use super::target::{self, Device};
use super::{Signature, binary, mangled};
use crate::error::Result;
use crate::model::{MemberName, Shape, Type};

/// The PTX to run in place of `image` on a device of architecture `sm`, or `None` if the image is
/// a binary without any.
pub fn ptx_to_run(image: &[u8], sm: u32) -> Result<Option<String>> {
    if target::is_binary(image) {
        return binary::ptx_to_run(image, Device { sm, ignores_cubins: false });
    }
    Ok(Some(source::loadable(image)?.to_owned()))
}

/// A variable's name in the source, with its namespaces.
pub fn variable_name(symbol: &str) -> String {
    mangled::demangle(symbol).unwrap_or_else(|| symbol.to_owned())
}

/// A pointer among a kernel's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Such as `table` or `args.tables[1]`. It is empty if the image does not name the parameter.
    pub name: String,
    /// The size of what it points to, if that is known.
    pub element_bytes: Option<usize>,
}

/// The pointer that begins at `offset` in the parameter at `index`, if the types show one there.
pub fn pointer_at(kernel: &Signature, index: usize, offset: usize) -> Option<Pointer> {
    let name = kernel.parameters().get(index)?.name();
    let ty = kernel.type_of(index);
    let (pointee, _) = ty.pointer_at(offset)?.pointee()?;
    Some(Pointer {
        name: name.map_or_else(String::new, |name| name.to_owned() + &path_to(ty, offset)),
        element_bytes: Some(pointee.size).filter(|&size| size > 0),
    })
}

/// The way from `ty` to the pointer at `offset`, such as `.tables[1]`.
fn path_to(ty: Type, offset: usize) -> String {
    if let Shape::Array { of, .. } = ty.shape {
        let element = ty.get(of);
        return format!("[{}]{}", offset / element.size, path_to(element, offset % element.size));
    }
    let through_member = ty.members().iter().find_map(|member| {
        let (inner, offset) = (ty.get(member.ty), offset.checked_sub(member.offset)?);
        inner.pointer_at(offset)?;
        Some(match &member.name {
            MemberName::Source(name) => format!(".{name}{}", path_to(inner, offset)),
            _ => path_to(inner, offset),
        })
    });
    through_member.unwrap_or_default()
}
