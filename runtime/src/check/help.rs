//! Fixes, in Rust's words, for what the kernel expects.

use crate::model::{Scalar, Shape, Type, vector};

pub(super) const TAG: &str = "a Rust enum begins with its tag, which is one byte in `DeviceOption`; \
                              derive an enum with `#[repr(C, u32)]` for a wider one, or mirror the C++ fields in a struct";

/// The Rust type that matches `kernel`, where there is a plain one.
fn rust_type(kernel: Type, depth: usize) -> Option<String> {
    if let Some(vector_type) = vector::by_cuda_name(&kernel.name) {
        return Some(format!("device_repr::{}", vector_type.name()));
    }
    let bits = kernel.size * 8;
    Some(match kernel.shape {
        _ if depth > 4 => return None,
        Shape::Scalar(Scalar::Bool) => "bool".to_owned(),
        Shape::Scalar(Scalar::Signed) => format!("i{bits}"),
        Shape::Scalar(Scalar::Unsigned) if kernel.name == "size_t" => "usize".to_owned(),
        Shape::Scalar(Scalar::Unsigned) => format!("u{bits}"),
        Shape::Scalar(Scalar::Float) if bits == 16 => "half::f16".to_owned(),
        Shape::Scalar(Scalar::Float) => format!("f{bits}"),
        Shape::Scalar(Scalar::BFloat) => "half::bf16".to_owned(),
        Shape::Scalar(Scalar::E4M3) => "float8::F8E4M3".to_owned(),
        Shape::Scalar(Scalar::E5M2) => "float8::F8E5M2".to_owned(),
        Shape::Array { of, len } => format!("[{}; {len}]", rust_type(kernel.get(of), depth + 1)?),
        _ => return None,
    })
}

pub(super) fn use_type(kernel: Type) -> Option<String> {
    let bits = kernel.size * 8;
    match kernel.shape {
        Shape::Scalar(Scalar::Integer) if bits == 64 => {
            Some("use a 64-bit integer or a buffer".to_owned())
        }
        Shape::Scalar(Scalar::Integer) => Some(format!("use `i{bits}` or `u{bits}`")),
        Shape::Enum(_) => {
            Some(format!("use an enum with `#[repr(u{bits})]` or `#[repr(i{bits})]`"))
        }
        Shape::Pointer { .. } => Some(
            "use a `DevicePointer`, which can be null, or for an argument itself a buffer"
                .to_owned(),
        ),
        _ => rust_type(kernel, 0).map(|name| format!("use `{name}`")),
    }
}

/// For a host type that stands for a CUDA vector without being aligned as one.
pub(super) fn use_vector(host: Type, kernel: Type) -> Option<String> {
    let vector_type =
        vector::by_cuda_name(&kernel.name).filter(|vector_type| vector_type.name() != host.name)?;
    let (name, align) = (vector_type.name(), vector_type.align());
    Some(format!("use `device_repr::{name}`, which is aligned to {align} as `{kernel}` is"))
}

pub(super) fn add_field(kernel: Type) -> String {
    let typed = rust_type(kernel, 0).map(|name| format!(" as `{name}`"));
    format!("add the field to the Rust type{}", typed.unwrap_or_default())
}

pub(super) fn reorder(names: &[&str]) -> String {
    let more = if names.len() > 16 { ", ..." } else { "" };
    format!(
        "declare the fields in the kernel's order: {}{more}",
        names[..names.len().min(16)].join(", ")
    )
}

pub(super) fn align(host: Type, host_align: usize, kernel: Type, kernel_align: usize) -> String {
    use_vector(host, kernel).unwrap_or_else(|| match host_align < kernel_align {
        true => format!(
            "look for a field that is less aligned than in C++, as `[f32; 4]` is than `float4`, or \
             add `#[repr(align({kernel_align}))]`"
        ),
        false => format!("lower the Rust type's alignment, or add `alignas({host_align})` in C++"),
    })
}
