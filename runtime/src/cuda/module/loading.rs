//! Gives a module to the driver if that is safe, and explains its refusal.

use std::env;
use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;

use super::binary::LoadedBinary;
use crate::cuda::driver::introspection;
use crate::error::{Error, Result};
use crate::image::ptx::source::{self, Binary};
use crate::image::target::Device;
use crate::image::{binary, structure};

pub(in crate::cuda) fn load_ptx(context: &Arc<CudaContext>, ptx: &[u8]) -> Result<Arc<CudaModule>> {
    let text = source::loadable(ptx)?;
    let loaded = context.load_module(Ptx::from_src(text));
    loaded.map_err(|error| rejected(error, "PTX", || introspection::jit_log(text)))
}

pub(super) fn load_binary(
    context: &Arc<CudaContext>,
    kind: Binary,
    image: &[u8],
) -> Result<(Arc<CudaModule>, LoadedBinary)> {
    let device =
        Device { ignores_cubins: ignores_cubins(), ..Device::new(context.compute_capability()?) };
    let bytes = sound_part(kind, image).map_err(|problem| Error::Load { problem })?;
    let read = binary::read_for_driver(bytes, device)
        .map_err(|error| Error::Load { problem: error.to_string() })?
        .map_err(|error| error.to_string());
    let diagnosis = || read.as_ref().err().cloned().unwrap_or_default();
    let loaded = context.load_module(Ptx::from_binary(image.to_vec()));
    let module = loaded.map_err(|error| rejected(error, kind.name(), diagnosis))?;
    Ok((module, LoadedBinary::new(bytes, read)))
}

/// The part of `image` that the driver will read, unless that is a damaged cubin or is cut short.
fn sound_part(kind: Binary, image: &[u8]) -> Result<&[u8], String> {
    let damaged =
        |problem| format!("the {} is damaged ({problem}); build or copy it again", kind.name());
    if kind == Binary::Cubin {
        return structure::check(image).map(|()| image).map_err(damaged);
    }
    first_fatbin(image).ok_or_else(|| damaged("it is cut short"))
}

fn first_fatbin(bytes: &[u8]) -> Option<&[u8]> {
    let header_size = u16::from_le_bytes(*bytes.get(6..)?.first_chunk()?);
    let entries_size = usize::from_le_bytes(*bytes.get(8..)?.first_chunk()?);
    bytes.get(..entries_size.checked_add(header_size.into())?)
}

/// Whether the environment makes the driver compile a fatbin's PTX, and pass over its cubins.
fn ignores_cubins() -> bool {
    let value = env::var_os("CUDA_FORCE_PTX_JIT").or_else(|| env::var_os("CUDA_FORCE_JIT"));
    // The driver reads the number that the value begins with.
    let value = value.unwrap_or_default().to_string_lossy().into_owned();
    let number =
        value.trim_start().trim_start_matches('+').split(|c: char| !c.is_ascii_digit()).next();
    number.is_some_and(|number| number.parse() == Ok(1))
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
