//! C++ types that are known by name, whatever else the evidence says or omits.

use std::ffi::c_long;

use crate::model::{Id, LayoutDetails, Member, MemberName, Scalar, Shape, Types, vector};

/// The size and meaning of a fundamental type, or of a struct that stands for a number.
pub(crate) fn scalar(name: &str) -> Option<(usize, Scalar)> {
    Some(match name {
        "bool" => (1, Scalar::Bool),
        "char" => (1, Scalar::Integer),
        "signed char" => (1, Scalar::Signed),
        "unsigned char" | "char8_t" => (1, Scalar::Unsigned),
        "short" => (2, Scalar::Signed),
        "unsigned short" | "char16_t" => (2, Scalar::Unsigned),
        "int" => (4, Scalar::Signed),
        "unsigned int" | "char32_t" => (4, Scalar::Unsigned),
        // Device code takes the host's `long`.
        "long" => (size_of::<c_long>(), Scalar::Signed),
        "unsigned long" => (size_of::<c_long>(), Scalar::Unsigned),
        "long long" => (8, Scalar::Signed),
        "unsigned long long" => (8, Scalar::Unsigned),
        "__int128" => (16, Scalar::Signed),
        "unsigned __int128" => (16, Scalar::Unsigned),
        "float" => (4, Scalar::Float),
        "double" => (8, Scalar::Float),
        "__half" | "__half_raw" | "_Float16" => (2, Scalar::Float),
        "__nv_bfloat16" | "__nv_bfloat16_raw" | "__bf16" => (2, Scalar::BFloat),
        "__nv_fp8_e4m3" => (1, Scalar::E4M3),
        "__nv_fp8_e5m2" => (1, Scalar::E5M2),
        _ => return None,
    })
}

/// The float that a library's struct around a bare integer stands for: CUTLASS's, PyTorch's, and
/// those of the `half` and `float8` crates. Anyone may use these names, so the caller checks that
/// the struct really holds one integer of this size.
pub(super) fn wrapped_float(name: &str) -> Option<(usize, Scalar)> {
    Some(match name {
        "half_t" | "Half" | "f16" => (2, Scalar::Float),
        "bfloat16_t" | "BFloat16" | "bf16" => (2, Scalar::BFloat),
        "float_e4m3_t" | "Float8_e4m3fn" | "F8E4M3" => (1, Scalar::E4M3),
        "float_e5m2_t" | "Float8_e5m2" | "F8E5M2" => (1, Scalar::E5M2),
        _ => return None,
    })
}

/// The lane type, the lane count and the alignment of a CUDA vector.
pub(crate) fn vector(name: &str) -> Option<(&'static str, usize, usize)> {
    match name {
        "__half2" | "__half2_raw" => return Some(("__half", 2, 4)),
        "__nv_bfloat162" | "__nv_bfloat162_raw" => return Some(("__nv_bfloat16", 2, 4)),
        "dim3" => return vector("uint3"),
        _ => {}
    }
    // `long2` is `longlong2` or `int2`, as the host's `long` is.
    let after_long = name.strip_prefix('u').unwrap_or(name).strip_prefix("long");
    if after_long.is_some_and(|rest| rest.starts_with(char::is_numeric)) {
        let lane = if size_of::<c_long>() == 8 { "longlong" } else { "int" };
        return vector(&name.replace("long", lane));
    }
    // CUDA 13 has `double4_32a` and the like, which differ only in being aligned to 32.
    let without_32a = name.strip_suffix("_32a");
    let vector_type = vector::by_cuda_name(without_32a.unwrap_or(name))?;
    let align = if without_32a.is_some() { 32 } else { vector_type.align() };
    let lanes = vector_type.fields();
    Some((lanes[0].layout().cuda_name()?, lanes.len(), align))
}

/// Adds the known type `name` to `types`.
pub(super) fn push(types: &mut Types, name: &str) -> Option<Id> {
    if let Some((size, scalar)) = scalar(name) {
        return Some(types.push(name, size, Shape::Scalar(scalar)));
    }
    let (lane, lanes, _) = vector(name)?;
    let ty = push(types, lane)?;
    let size = types.get(ty).size;
    let member = |(index, name)| Member { name: MemberName::new(name), offset: index * size, ty };
    let members = ["x", "y", "z", "w"].into_iter().take(lanes).enumerate().map(member);
    Some(types.push(name, size * lanes, Shape::Struct(members.collect())))
}
