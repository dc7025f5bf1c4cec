//! The kernels that convert numbers on the device.

use std::ops::Range;

use cudarc::driver::{CudaStream, LaunchConfig};
use device_repr_core::{DeviceLayout, Layout};

use super::conversion::is_same;
use crate::argument::OpaqueBuffer;
use crate::cuda::Kernel;
use crate::cuda::graph::recording::Recording;
use crate::cuda::graph::stage::Aliases;
use crate::cuda::module::own_kernels::OwnKernels;
use crate::error::Result;
use crate::model::{Kind, LayoutDetails, Scalar};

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
        let Some((from, to)) = number::<S>().zip(number::<D>()) else {
            return Ok(None);
        };
        let name = name(from, to);
        let kernel = kernels.get(stream, &name, || extract(&name))?;
        let per_block = BLOCK as usize * BYTES_PER_THREAD / from.size().max(to.size());
        Ok(Some(Self { kernel, per_block }))
    }

    /// Queues the conversion of `len` elements.
    ///
    /// # Safety
    ///
    /// `from` and `to` each hold `len` elements of this converter's types, and `len` is not 0.
    pub unsafe fn queue(&self, stream: &CudaStream, from: u64, to: u64, len: usize) -> Result<()> {
        // SAFETY: the kernel touches just `len` elements of each, and any bytes are a valid number.
        unsafe { self.kernel.launch(stream, self.config(len), (from, to, len)) }
    }

    /// [`queue`](Self::queue) on a stream of `recording`, which has to know what the kernel reaches.
    ///
    /// # Safety
    ///
    /// As for [`queue`](Self::queue), and the ranges are those elements' bytes.
    pub unsafe fn record(
        &self,
        recording: &Recording,
        stream: &CudaStream,
        [from, to]: [Range<u64>; 2],
        len: usize,
    ) -> Result<()> {
        // SAFETY: the wrapper is gone before `stream` is. Only this launch uses the aliases, and it is
        // captured or fails. The kernel touches just `len` elements of each.
        unsafe {
            let owner = recording.stage.stream.context().wrap_borrowed_stream(stream.cu_stream());
            let mut aliases = Aliases::in_capture(&owner, [from, to])?;
            let (from, to) = aliases.split_at_mut(1);
            let arguments = (OpaqueBuffer(&from[0]), OpaqueBuffer(&mut to[0]), len);
            self.kernel.launch(stream, self.config(len), arguments)
        }
    }

    fn config(&self, len: usize) -> LaunchConfig {
        let blocks = u32::try_from(len.div_ceil(self.per_block)).unwrap_or(u32::MAX);
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 }
    }
}

/// The layout of `T`, if it is a number that the device converts.
fn number<T: 'static>() -> Option<&'static Layout> {
    macro_rules! find {
        ($($ty:ty),*) => {$(
            if is_same::<T, $ty>() {
                return Some(<$ty>::LAYOUT);
            }
        )*};
    }
    find!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
    #[cfg(feature = "half")]
    find!(half::f16, half::bf16);
    None
}

/// The kernel's name in `convert.cu`.
fn name(from: &Layout, to: &Layout) -> String {
    let letters = |number: &Layout| match number.kind() {
        Kind::Scalar(Scalar::Signed) => "i",
        Kind::Scalar(Scalar::Unsigned) => "u",
        Kind::Scalar(Scalar::BFloat) => "bf",
        _ => "f",
    };
    let (source, target) = match (letters(from), letters(to)) {
        // Between integers the target's sign changes no bit, so there are only the unsigned kernels.
        (source @ ("i" | "u"), "i") => (source, "u"),
        letters => letters,
    };
    format!("{source}{}_to_{target}{}", 8 * from.size(), 8 * to.size())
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
        macro_rules! layouts {
            ($($ty:ty),*) => { vec![$(number::<$ty>().unwrap()),*] };
        }
        let numbers = layouts![i8, i16, i32, i64, u8, u16, u32, u64, f32, f64];
        #[cfg(feature = "half")]
        let numbers = [numbers, layouts![half::f16, half::bf16]].concat();
        for (from, to) in numbers.iter().flat_map(|&from| numbers.iter().map(move |&to| (from, to)))
        {
            let name = name(from, to);
            let module = Signatures::from_ptx(extract(&name)).unwrap();
            assert_eq!(module.kernels().len(), 1);
            let report = module.kernel(&name).unwrap().check::<(u64, u64, usize)>();
            assert!(report.findings().is_empty(), "{report}");
        }
    }
}
