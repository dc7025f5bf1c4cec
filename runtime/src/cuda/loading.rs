//! Gives a module to the driver, and explains its refusal.

use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;

use super::{binary, introspection};
use crate::error::{Error, Result};
use crate::image::ptx::source::{self, Binary};

pub(super) fn load_ptx(context: &Arc<CudaContext>, ptx: &[u8]) -> Result<Arc<CudaModule>> {
    let text = source::loadable(ptx)?;
    let loaded = context.load_module(Ptx::from_src(text));
    loaded.map_err(|error| rejected(error, "PTX", || introspection::jit_log(text)))
}

/// The module, and the part of `image` that the driver has read.
pub(super) fn load_binary<'a>(
    context: &Arc<CudaContext>,
    kind: Binary,
    image: &'a [u8],
) -> Result<(Arc<CudaModule>, &'a [u8])> {
    // The driver takes a binary without its length, so one that is cut short is caught here. This
    // asks less than our reader does, since a binary that we cannot read must still load.
    let whole = match kind {
        Binary::Cubin => whole_cubin(image),
        Binary::Fatbin => first_fatbin(image),
    };
    let Some(whole) = whole else {
        let name = kind.name();
        let problem =
            format!("the {name} is cut short or is not for a GPU; build it again with nvcc");
        return Err(Error::Load { problem });
    };
    let diagnosis = || match binary::read(context, whole) {
        Ok(Err(error)) => error.to_string(),
        _ => String::new(),
    };
    let loaded = context.load_module(Ptx::from_binary(image.to_vec()));
    Ok((loaded.map_err(|error| rejected(error, kind.name(), diagnosis))?, whole))
}

fn rejected(error: DriverError, what: &str, details: impl FnOnce() -> String) -> Error {
    let remedy = match error.0 {
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            "update the driver, or build with an older toolkit"
        }
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => "build it for this GPU's architecture",
        CUresult::CUDA_ERROR_INVALID_PTX | CUresult::CUDA_ERROR_INVALID_IMAGE => {
            "correct it, or build it for this GPU"
        }
        _ => return error.into(),
    };
    let problem = format!("the driver rejects the {what} ({:?}); {remedy}\n{}", error.0, details());
    Error::Load { problem: problem.trim_end().to_owned() }
}

/// The little-endian number of `width` bytes at `at`.
fn number(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    let field = bytes.get(at..)?.get(..width)?;
    Some(field.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn first_fatbin(bytes: &[u8]) -> Option<&[u8]> {
    let (header_size, entries_size) = (number(bytes, 6, 2)?, number(bytes, 8, 8)?);
    bytes.get(..header_size.checked_add(entries_size)?)
}

/// `bytes`, if they are a cubin that is not cut short. nvcc writes the ELF file's two header tables
/// last, so it is whole if they are.
fn whole_cubin(bytes: &[u8]) -> Option<&[u8]> {
    const EM_CUDA: usize = 190;
    // The ELF header holds each table's offset, the size of its entries and their number at these places.
    let table_end = |offset_at, entry_size_at, count_at| {
        let size = number(bytes, entry_size_at, 2)? * number(bytes, count_at, 2)?;
        number(bytes, offset_at, 8)?.checked_add(size)
    };
    let (programs, sections) = (table_end(0x20, 0x36, 0x38)?, table_end(0x28, 0x3a, 0x3c)?);
    let machine = number(bytes, 0x12, 2)?;
    if machine != EM_CUDA || programs.max(sections) > bytes.len() {
        return None;
    }
    Some(bytes)
}
