//! Asks the device and the function why the driver rejected a launch.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::{CUfunction_attribute, CUresult};
use cudarc::driver::{CudaStream, DriverError, LaunchConfig};

use super::kernel::Inner;
use crate::check::Finding;
use crate::check::geometry::{self, Geometry, Limits};
use crate::check::rule::Rule;
use crate::error::Error;

impl Inner {
    /// A refusal with the causes of `error`, or `error` itself where we find none.
    #[cold]
    pub fn explain(
        &self,
        error: DriverError,
        stream: &CudaStream,
        config: LaunchConfig,
        cooperative: bool,
    ) -> Error {
        // Anything else may be an earlier kernel's fault, and no reason to blame this launch.
        let is_rejection = matches!(
            error.0,
            CUresult::CUDA_ERROR_INVALID_VALUE
                | CUresult::CUDA_ERROR_INVALID_HANDLE
                | CUresult::CUDA_ERROR_INVALID_CONTEXT
                | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                | CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
        ) || error.0 as u32 == INVALID_CLUSTER_SIZE;
        let limits = is_rejection.then(|| self.limits(config, cooperative).ok()).flatten();
        let Some(limits) = limits else { return error.into() };
        let launch = Geometry {
            grid: config.grid_dim.into(),
            block: config.block_dim.into(),
            dynamic_shared: config.shared_mem_bytes,
        };
        let mut findings = geometry::explain(&launch, &limits);
        if self.is_foreign(stream) {
            let (theirs, ours) = (stream.context().ordinal(), self.context.ordinal());
            let message = format!(
                "the stream belongs to another context, on device {theirs}, than the kernel, on device {ours}"
            );
            let help = "load the module in the stream's context".to_owned();
            findings.push(Finding::new(Rule::ForeignStream, message).with_help(help));
        }
        match findings.is_empty() {
            true => error.into(),
            false => Error::Refused(self.signature.report(&self.policy, findings)),
        }
    }

    fn limits(&self, config: LaunchConfig, cooperative: bool) -> Result<Limits, DriverError> {
        let device = |attribute| self.context.attribute(attribute).map(i32::cast_unsigned);
        let function = |attribute| self.function.get_attribute(attribute).map(i32::cast_unsigned);
        let device_threads = device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let processors = device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let resident = || {
            let (x, y, z) = config.block_dim;
            let (threads, shared) =
                (x.checked_mul(y)?.checked_mul(z)?, config.shared_mem_bytes as usize);
            let each =
                self.function.occupancy_max_active_blocks_per_multiprocessor(threads, shared, None);
            Some(u64::from(each.ok()?) * u64::from(processors))
        };
        let mut bounds = self.signature.bounds();
        // A binary shows no bounds, and a cluster size can also be set at run time.
        bounds.cluster = bounds.cluster.or_else(|| {
            let [x, y, z] = cluster_attributes()?.map(|attribute| function(attribute).ok());
            Some([x?, y?, z?])
        });
        Ok(Limits {
            grid: [
                device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            block: [
                device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            device_threads,
            function_threads: function(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers_per_thread: function(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            registers_per_block: device(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            static_shared: function(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            dynamic_shared: function(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            device_shared: device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            resident_blocks: cooperative.then(resident).flatten(),
            bounds,
        })
    }
}

/// `CUDA_ERROR_INVALID_CLUSTER_SIZE`, which cudarc names only from CUDA 11.8 on.
const INVALID_CLUSTER_SIZE: u32 = 912;

/// The attributes for a cluster's width, height and depth, likewise.
fn cluster_attributes() -> Option<[CUfunction_attribute; 3]> {
    const WIDTH: u32 = 11;
    (CU_FUNC_ATTRIBUTE_MAX as u32 > WIDTH + 2).then(|| {
        // SAFETY: the enum is a `u32` with every value up to its `MAX`.
        unsafe {
            std::mem::transmute::<[u32; 3], [CUfunction_attribute; 3]>([
                WIDTH,
                WIDTH + 1,
                WIDTH + 2,
            ])
        }
    })
}
