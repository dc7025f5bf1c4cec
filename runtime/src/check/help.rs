//! Fixes, in Rust's words, for what the kernel expects.

use crate::model::{Scalar, Shape, Type, vector};

pub(super) const TAG: &str = "a Rust enum begins with its tag, which is one byte in `DeviceOption`; \
    derive an enum with `#[repr(C, u32)]` for a wider one, or mirror the C++ fields in a struct";
pub(super) const BIT_FIELDS: &str =
    "bit-fields share their bytes; hold them together in one unsigned integer";
pub(super) const MATCH_EARLIER_FIELDS: &str =
    "give the fields before this one the order, sizes and alignments that they have in C++";
pub(super) const VALUE_FOR_POINTER: &str =
    "copy the value into a buffer and pass that, or make the kernel take it by value";
pub(super) const BUFFER_FOR_VALUE: &str = "the kernel takes a struct by value, and a buffer is only \
    an address; pass the struct itself, or make the kernel take a pointer";
pub(super) const SAME_FP8_FORMAT: &str =
    "use the 8-bit float with the kernel's format: `F8E4M3` for e4m3, and `F8E5M2` for e5m2";
pub(super) const REINTERPRETED: &str = "use the same type on both sides; if the kernel is meant \
    to reinterpret the bytes, allow `reinterpreted` in the `Policy`";
pub(super) const WIDE_LOAD: &str = "if the kernel is meant to load several elements at once, say so \
    with `device_repr::cast` or `DevicePointer::cast`";
pub(super) const ATTACH_TYPES: &str = "attach types with `device_repr::annotate`, or build with \
    `device-repr nvcc` or `device_repr::toolchain`";

/// The most names that one help text lists.
const MOST_NAMES: usize = 16;

/// The Rust type that matches `kernel`, where there is a plain one.
fn rust_type(kernel: Type) -> Option<String> {
    if let Some(vector) = vector::by_cuda_name(&kernel.name) {
        return Some(format!("device_repr::{}", vector.name()));
    }
    let bits = kernel.size * 8;
    Some(match kernel.shape {
        Shape::Scalar(Scalar::Bool) => "bool".to_owned(),
        Shape::Scalar(Scalar::Signed) => format!("i{bits}"),
        Shape::Scalar(Scalar::Unsigned) if kernel.name == "size_t" => "usize".to_owned(),
        Shape::Scalar(Scalar::Unsigned) => format!("u{bits}"),
        Shape::Scalar(Scalar::Float) if bits == 16 => "half::f16".to_owned(),
        Shape::Scalar(Scalar::Float) => format!("f{bits}"),
        Shape::Scalar(Scalar::BFloat) => "half::bf16".to_owned(),
        Shape::Scalar(Scalar::E4M3) => "float8::F8E4M3".to_owned(),
        Shape::Scalar(Scalar::E5M2) => "float8::F8E5M2".to_owned(),
        Shape::Array { of, len } => format!("[{}; {len}]", rust_type(kernel.get(of))?),
        _ => return None,
    })
}

/// What to use in place of `host`.
pub(super) fn use_type(host: Type, kernel: Type) -> String {
    let bits = kernel.size * 8;
    let is_host_enum = matches!(host.shape, Shape::Enum(_));
    if host.pointee().is_some() && kernel.scalar().is_some() {
        return pointer_for_number(kernel);
    }
    match kernel.shape {
        Shape::Scalar(Scalar::Integer) if bits == 64 => {
            "use a 64-bit integer or a buffer".to_owned()
        }
        Shape::Enum(_) if is_host_enum => {
            format!("give the enum `#[repr(u{bits})]` or `#[repr(i{bits})]`")
        }
        Shape::Enum(_) | Shape::Scalar(Scalar::Integer) => {
            format!("use `u{bits}` or `i{bits}`, or a newtype around one")
        }
        Shape::Pointer { .. } => {
            "use a buffer, or a `DevicePointer` for a raw address or null".to_owned()
        }
        _ => match rust_type(kernel) {
            Some(name) => format!("use `{name}`"),
            None => format!("use a type that is laid out as the kernel's `{kernel}` is"),
        },
    }
}

fn pointer_for_number(kernel: Type) -> String {
    let create = |object: &str, function: &str| {
        format!(
            "a buffer's address is not a {object} object; create one with `{function}`, and pass the \
             handle that it gives"
        )
    };
    let order =
        "check the order of the arguments, since the kernel takes a number or a handle here";
    let as_address = "if the number is meant to be an address, pass `DevicePointer::address`";
    let may_be_address = kernel.size == 8 && !kernel.scalar().is_some_and(Scalar::is_float);
    match kernel.name.trim_end_matches("_v1") {
        "cudaTextureObject_t" | "CUtexObject" => create("texture", "cuTexObjectCreate"),
        "cudaSurfaceObject_t" | "CUsurfObject" => create("surface", "cuSurfObjectCreate"),
        _ if may_be_address => format!("{order}; {as_address}"),
        _ => order.to_owned(),
    }
}

/// What to use in place of a buffer's element `host`, and how to keep it if it is meant.
pub(super) fn buffer_element(host: Type, kernel: Type) -> String {
    format!(
        "{}; if the kernel is meant to reinterpret the buffer, say so with `device_repr::cast`, \
         `OpaqueBuffer(&buffer)` or `DevicePointer::cast`",
        use_type(host.unwrapped(), kernel)
    )
}

/// For a host type that stands for a CUDA vector without being aligned as one.
pub(super) fn use_vector(host: Type, kernel: Type) -> Option<String> {
    let vector = vector::by_cuda_name(&kernel.name).filter(|vector| vector.name() != host.name)?;
    let (name, align) = (vector.name(), vector.align());
    Some(format!("use `device_repr::{name}`, which is aligned to {align} as `{kernel}` is"))
}

pub(super) fn add_field(kernel: Type) -> String {
    match rust_type(kernel) {
        Some(name) => format!("add the field to the Rust type as `{name}`"),
        None => "add the field to the Rust type".to_owned(),
    }
}

pub(super) fn reorder(names: &[&str]) -> String {
    let more = if names.len() > MOST_NAMES { ", ..." } else { "" };
    let listed = names[..names.len().min(MOST_NAMES)].join(", ");
    format!("declare the fields in the kernel's order: {listed}{more}")
}

pub(super) fn align(host: Type, host_align: usize, kernel: Type, kernel_align: usize) -> String {
    if let Some(help) = use_vector(host, kernel) {
        help
    } else if host_align < kernel_align {
        format!(
            "look for a field that is less aligned than in C++, as `[f32; 4]` is than `float4`; if \
             there is none, add `#[repr(align({kernel_align}))]`"
        )
    } else {
        format!(
            "look for a field that is wider than in C++, as `usize` is than `int`; if there is none, \
             lower the Rust type's alignment or add `alignas({host_align})` in C++"
        )
    }
}
