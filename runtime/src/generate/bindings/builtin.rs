//! The C++ types that Rust or this crate has already: numbers and CUDA's vectors.

use device_repr_core::__private::VECTORS;

use crate::image::known;
use crate::model::{LayoutDetails, Scalar, Shape, Type};

/// Rust's name for a number of `size` bytes, without a path.
pub(super) fn scalar_name(scalar: Scalar, size: usize) -> Option<&'static str> {
    let of_size = |names: [&'static str; 5]| {
        [1, 2, 4, 8, 16].iter().position(|&known| known == size).map(|at| names[at])
    };
    match (scalar, size) {
        (Scalar::Signed, _) => of_size(["i8", "i16", "i32", "i64", "i128"]),
        // A plain `char` is among these. Its sign differs between hosts, and it mostly holds bytes.
        (Scalar::Unsigned | Scalar::Integer, _) => of_size(["u8", "u16", "u32", "u64", "u128"]),
        (Scalar::Bool, 1) => Some("bool"),
        (Scalar::Float, 2) => Some("f16"),
        (Scalar::Float, 4) => Some("f32"),
        (Scalar::Float, 8) => Some("f64"),
        (Scalar::BFloat, 2) => Some("bf16"),
        (Scalar::E4M3, 1) => Some("F8E4M3"),
        (Scalar::E5M2, 1) => Some("F8E5M2"),
        _ => None,
    }
}

/// The Rust type for `ty` and its alignment, if it needs no declaration.
pub(super) fn builtin(ty: Type) -> Option<(String, usize)> {
    let Shape::Scalar(scalar) = ty.shape else {
        return vector(ty);
    };
    let name = match (ty.name.as_str(), scalar_name(scalar, ty.size)?) {
        ("size_t" | "uintptr_t", "u64") => "usize",
        ("ptrdiff_t" | "intptr_t" | "ssize_t", "i64") => "isize",
        (_, name) => name,
    };
    if scalar.is_float() && ty.size <= 2 {
        return Some((format!("device_repr::bindings::{name}"), ty.size));
    }
    Some((name.to_owned(), ty.size))
}

fn vector(ty: Type) -> Option<(String, usize)> {
    let (lane, lanes, align) = known::vector(&ty.name)?;
    let (lane_size, lane_scalar) = known::scalar(lane)?;
    // Anyone may call a struct `float3`, in a namespace or without CUDA's headers.
    let has_lanes = ty.members().iter().enumerate().all(|(index, member)| {
        let member_type = ty.get(member.ty);
        (member.offset, member_type.size) == (index * lane_size, lane_size)
            && member_type.scalar().is_some_and(|own| own.is_float() == lane_scalar.is_float())
    });
    let is_cuda_type = ty.details.scope.is_empty() && ty.size == lanes * lane_size;
    if !is_cuda_type || !has_lanes || ty.members().len() != lanes {
        return None;
    }
    let path = match lane {
        "__half" => "bindings::Half2".to_owned(),
        "__nv_bfloat16" => "bindings::BFloat162".to_owned(),
        _ => {
            let mut same_lanes = VECTORS.iter().filter(|vector| {
                vector.fields().len() == lanes
                    && vector.fields()[0].layout().cuda_name() == Some(lane)
            });
            same_lanes.find(|vector| vector.align() == align)?.name()
        }
    };
    Some((format!("device_repr::{path}"), align))
}
