//! The text that carries types: as a comment in PTX, and as an array in cubins and fatbins.
//! This is the specification of the comment, and `array.rs` has that of the array.
//!
//! Users store these files, so every release must read all that earlier ones wrote.
//!
//! # The comment, version 1
//!
//! ```text
//! // device-repr:types 1
//! // t - 8 pointer 2 1
//! // t float 4 float
//! // t Params 8 struct dt 0 2 gain 4 2
//! // k step i8/8 x 1 a8/4 params 3
//! // v defaults 3
//! // device-repr:end
//! ```
//!
//! This describes `step(const float* x, Params params)`, a struct `Params` of the two floats `dt`
//! and `gain`, and a variable `defaults` of that type.
//!
//! The comment stands outside any body, usually last. Words are separated by any white space. A
//! name is percent-encoded UTF-8, and `-` is the empty name. A line's first word gives its kind:
//!
//! - `t`: A type: name, size, shape. Types are numbered from 1, and 0 is `void`. Only a pointer may
//!   refer to one on a later line.
//! - `k`: A kernel: its name in the PTX, then for each parameter its declaration (see below), name
//!   and type. Type 0 is unknown.
//! - `v`: A variable: its name in the PTX, and its type.
//!
//! | Shape | Further words |
//! |---|---|
//! | `bool`, `signed`, `unsigned`, `integer` (either sign), `float`, `bfloat`, `e4m3`, `e5m2` | |
//! | `bits` (the bytes that a bit-field touches) | |
//! | `bytes` (contents unknown), `unknown` (size too) | |
//! | `pointer` | the pointee; 1 if that is `const`, else 0 |
//! | `array` | the element; the length |
//! | `struct`, `union` | for each member: name, offset, type |
//! | `enum` | for each enumerator: name, value |
//!
//! A Rust enum with data is stored as a struct of an enum `(tag)` and a union `(data)`. The bytes
//! of a bit-field's storage that no field touches are a member `(spare)`.
//!
//! A declaration, such as `a8/4`, repeats the parameter's `.param` line. It is a letter (`i`
//! integer, pointer or bits; `f` float; `a` array of bytes), the size, `/` and the alignment. A
//! kernel whose `.param` list no longer matches gets none of its types. A damaged comment, or one
//! of a later version, is ignored whole. In each case the check falls back to what the PTX and the
//! kernel's name show, and its report says so.
//!
//! # Details
//!
//! A second block may follow the comment's end directly. It holds what is needed to declare the
//! types and variables in another language, and not to check a launch.
//!
//! ```text
//! // device-repr:end
//! // device-repr:details
//! // s 3 physics detail
//! // a 3 8
//! // b 5 3 14 4
//! // x 3 8
//! // d 3 000000000000803f
//! // c defaults
//! // device-repr:end
//! ```
//!
//! - `s`: A type, and then the namespaces and classes around it, outermost first.
//! - `a`: A type, and the alignment that the compiler states for it. A member may need more.
//! - `b`: A type of shape `bits`; the field's first bit, counted from the least significant of its
//!   first byte; its width; the type that it was declared with.
//! - `x`: A type, and its `alignof`. It leaves out what a typedef asks for, which `a` gives.
//! - `d`: A struct or a union, and the value of `T{}`: its bytes in hexadecimal, without the zeros
//!   at the end. `00` is all zeros, and `-` means that there is no such constant, or that it could
//!   not be read.
//! - `i`: A type of shape `integer` that a bit-field is declared with; 1 if it is signed, else 0.
//! - `c`: A variable that is `const`: its name in the PTX.
//! - `n`: An enum's value in the template arguments of a kernel or a variable, such as `(Act)1`;
//!   its enumerator, or its number if it has none.
//!
//! A missing line means that the compiler did not say. A reader skips a line of a kind that it does
//! not know, and a reader from before the details stops at the first end, so both keep the types. A
//! line that contradicts its type makes the whole comment count as damaged.
//!
//! # Which details each compiler gives
//!
//! - `device-repr nvcc` and `toolchain::nvcc` give all scopes, unless two structs share a name and
//!   a line; all alignments; and all bit positions.
//! - NVRTC, and `annotate` of nvcc's PTX, give the scopes of enums, and of the parameters in a C++
//!   kernel's name and their pointees; no alignments; and all bit positions.
//! - clang gives all scopes, each `alignas` on a struct, and all bit positions.
//! - rustc gives all scopes and all alignments.
//!
//! Only `device-repr nvcc` and `toolchain::nvcc` give `x`, `d` and `i`, since they ask the
//! compiler. Any C++ compiler's debug build gives `c` and `n`, but clang's leaves out an enumerator
//! inside another template argument. For a variable, or a scope such as that of
//! `Outer<Act::Gelu>::Inner`, nvcc's gives `n` only through those two.

mod array;
mod read;
#[cfg(test)]
mod tests;
mod words;
mod write;

#[cfg(feature = "nvcc")]
pub(super) use array::declaration as array_declaration;
pub(super) use array::is_types_symbol;
#[allow(unused_imports)]
pub(super) use read::{read, read_arrays};
pub(super) use write::write;

use crate::model::Scalar;

const VERSION: u32 = 1;
pub(super) const MARK: &str = "device-repr:types";
const END: &str = "device-repr:end";
/// Begins a block after the types. Readers that do not know it have stopped by then.
const DETAILS: &str = "device-repr:details";

const SCALARS: [(&str, Scalar); 9] = [
    ("bool", Scalar::Bool),
    ("signed", Scalar::Signed),
    ("unsigned", Scalar::Unsigned),
    ("integer", Scalar::Integer),
    ("bits", Scalar::BitField),
    ("float", Scalar::Float),
    ("bfloat", Scalar::BFloat),
    ("e4m3", Scalar::E4M3),
    ("e5m2", Scalar::E5M2),
];

/// The length of the comment at the start of `text`, with its details.
pub(super) fn length(text: &str) -> usize {
    let types = block_length(text);
    let next = text[types..].trim_start().strip_prefix("//").unwrap_or_default();
    if next.trim_start().starts_with(DETAILS) {
        return types + block_length(&text[types..]);
    }
    types
}

fn block_length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
            break;
        }
        length += line.len();
        if line.trim_end().ends_with(END) {
            break;
        }
    }
    length
}
