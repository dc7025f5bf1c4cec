//! The kernels that convert numbers on the device.

use cudarc::driver::{CudaStream, LaunchConfig};

use super::conversion::Number;
use crate::cuda::Kernel;
use crate::cuda::own_kernels::OwnKernels;
use crate::error::Result;

/// Built from `convert.cu` for sm_52, so that every driver since CUDA 11.4 takes it.
const PTX: &str = include_str!("convert.ptx");
const ENTRY: &str = ".visible .entry ";

/// As in `convert.cu`.
const BLOCK: u32 = 256;
const BYTES_PER_THREAD: usize = 32;

pub(super) struct Converter {
    kernel: Kernel,
    per_block: usize,
}

impl Converter {
    /// The converter from `S` to `D` for use on `stream`, if both are numbers that the device knows.
    pub fn get<S: 'static, D: 'static>(
        kernels: &OwnKernels,
        stream: &CudaStream,
    ) -> Result<Option<Self>> {
        let Some((from, to)) = Number::of::<S>().zip(Number::of::<D>()) else {
            return Ok(None);
        };
        let name = name(from, to);
        let kernel = kernels.get(stream, &name, || extract(&name))?;
        let per_block = BLOCK as usize * BYTES_PER_THREAD / from.size.max(to.size);
        Ok(Some(Self { kernel, per_block }))
    }

    /// Queues the conversion of `len` elements.
    ///
    /// # Safety
    ///
    /// `from` and `to` each hold `len` elements of this converter's types, and `len` is not 0.
    pub unsafe fn queue(&self, stream: &CudaStream, from: u64, to: u64, len: usize) -> Result<()> {
        let blocks = u32::try_from(len.div_ceil(self.per_block)).unwrap_or(u32::MAX);
        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the kernel touches just `len` elements of each, and any bytes are a valid number.
        unsafe { self.kernel.launch(stream, config, (from, to, len)) }
    }
}

/// Between integers the target's sign changes no bit, so there are only the unsigned kernels.
fn name(from: Number, to: Number) -> String {
    let between_integers = !from.is_float() && !to.is_float();
    let target = if between_integers { to.name.replace('i', "u") } else { to.name.to_owned() };
    format!("{}_to_{target}", from.name)
}

/// A module of one kernel. The driver would take seconds to compile them all.
fn extract(name: &str) -> String {
    let mut parts = PTX.split(ENTRY);
    let header = parts.next().unwrap_or_default();
    let entry =
        parts.find(|entry| entry.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')));
    [header, ENTRY, entry.unwrap_or_default()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Signatures;

    #[test]
    fn every_pair_has_a_kernel_that_takes_our_arguments() {
        let names =
            ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"];
        let numbers = names.map(|name| Number { name, size: 1 });
        for (from, to) in numbers.iter().flat_map(|&from| numbers.map(|to| (from, to))) {
            let name = name(from, to);
            let module = Signatures::from_ptx(extract(&name)).unwrap();
            assert_eq!(module.kernels().len(), 1);
            let report = module.kernel(&name).unwrap().check::<(u64, u64, usize)>();
            assert!(report.findings().is_empty(), "{report}");
        }
    }
}
