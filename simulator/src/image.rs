//! What a module is loaded from: its PTX, and the names and types that a fault's report needs.

use std::sync::OnceLock;

use cudarc::driver::sys::CUresult::{self, *};
pub use device_repr::__private::Pointer;
use device_repr::__private::{AROUND_CLEARING, pointer_at, ptx_to_run, variable_name};
use device_repr::{Signature, Signatures};

pub const FATBIN: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const CUBIN: &[u8] = b"\x7fELF";

pub struct Image {
    ptx: String,
    /// Read when the first fault is worded.
    signatures: OnceLock<Option<Signatures>>,
    line_ends: OnceLock<Vec<usize>>,
}

impl Image {
    /// Takes PTX, or from a fatbin the PTX that best suits a device of architecture `sm`. An error
    /// comes with its reason.
    pub fn new(bytes: &[u8], sm: u32) -> Result<Self, (CUresult, String)> {
        let (found, error) = if bytes.starts_with(CUBIN) {
            (Ok(None), CUDA_ERROR_INVALID_IMAGE)
        } else if bytes.starts_with(&FATBIN) {
            (ptx_to_run(bytes, sm), CUDA_ERROR_INVALID_IMAGE)
        } else {
            // A path in the line information may be in any encoding.
            (ptx_to_run(String::from_utf8_lossy(bytes).as_bytes(), sm), CUDA_ERROR_INVALID_PTX)
        };
        let Some(ptx) = found.map_err(|problem| (error, problem.to_string()))? else {
            let problem = "the binary has only machine code, and the simulator runs PTX; load what \
                           `nvcc -ptx` writes, or a fatbin built with `code=compute_NN` in a `-gencode`";
            return Err((CUDA_ERROR_NO_BINARY_FOR_GPU, problem.to_owned()));
        };
        let ptx = without_clearing(&ptx).unwrap_or(ptx);
        Ok(Self { ptx, signatures: OnceLock::new(), line_ends: OnceLock::new() })
    }

    pub fn ptx(&self) -> &str {
        &self.ptx
    }

    /// The line of the PTX that has the byte at `offset`, counted from 1.
    pub fn line_at(&self, offset: usize) -> usize {
        let ends =
            self.line_ends.get_or_init(|| self.ptx.match_indices('\n').map(|(at, _)| at).collect());
        ends.partition_point(|&end| end < offset) + 1
    }

    /// A kernel's name in the source.
    pub fn kernel_name(&self, mangled: &str) -> String {
        let signature = mangled.starts_with("_Z").then(|| self.signature(mangled));
        signature.flatten().map_or(mangled, Signature::name).to_owned()
    }

    /// A variable's name in the source.
    pub fn symbol_name(&self, mangled: &str) -> String {
        variable_name(mangled)
    }

    /// The pointer at byte `offset` of a kernel's parameter, where the image has types. A mangled
    /// name alone gives the size of the elements, and an empty name.
    pub fn pointer(&self, kernel: &str, parameter: usize, offset: usize) -> Option<Pointer> {
        pointer_at(self.signature(kernel)?, parameter, offset)
    }

    fn signature(&self, mangled: &str) -> Option<&Signature> {
        let signatures = self.signatures.get_or_init(|| Signatures::from_ptx(&self.ptx).ok());
        signatures.as_ref()?.kernels().iter().find(|kernel| kernel.mangled_name() == mangled)
    }
}

/// If `ptx` is a safe launch's checked copy, the same without the statements that clear its registers.
fn without_clearing(ptx: &str) -> Option<String> {
    let (head, rest) = ptx.split_once(AROUND_CLEARING[0])?;
    Some([head, rest.split_once(AROUND_CLEARING[1])?.1].concat())
}
