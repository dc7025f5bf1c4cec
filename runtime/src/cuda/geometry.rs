//! The limits of a device and a function, and why the driver has rejected a launch.

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute, CUresult};
use cudarc::driver::{CudaStream, DriverError, result};

use super::call::Call;
use super::extended::INVALID_CLUSTER_SIZE;
use super::kernel::Inner;
use super::newer;
use super::options::LaunchOptions;
use super::stream::make_current;
use crate::check::geometry::{Limits, PLACEHOLDER_BLOCK, rejected_cluster};
use crate::error::{Error, Result};
use crate::report::{Finding, Rule};

// cudarc names these function attributes only from CUDA 11.8 on.
const CLUSTER_MUST_BE_SET: u32 = 10;
const REQUIRED_CLUSTER: [u32; 3] = [11, 12, 13];

/// What the driver said of a kernel at its first launch.
pub(super) struct KnownLimits {
    limits: Limits,
    /// Whether the driver may ask more of a launch than `limits` shows.
    has_hidden_demands: bool,
    device_has_clusters: bool,
}

/// The cluster that a kernel requires, according to each of two sources.
#[derive(Clone, Copy)]
struct RequiredCluster {
    /// From the PTX or the cubin that we read, which may be of another architecture than what runs.
    declared: Option<[u32; 3]>,
    /// From the loaded function. `set_attribute` can give it one at any time, and old bindings or
    /// an old driver show none.
    loaded: Option<[u32; 3]>,
}

impl RequiredCluster {
    /// For refusing a launch: only a cluster on which both sources agree.
    fn certain(self) -> Option<[u32; 3]> {
        if self.declared == self.loaded { self.loaded } else { None }
    }

    /// For explaining a rejection: the function's cluster, or else the declared one.
    fn likeliest(self) -> Option<[u32; 3]> {
        self.loaded.or(self.declared)
    }
}

impl Inner {
    /// Refuses a geometry that every driver would reject. The stream's context is current, and
    /// stays so.
    #[inline]
    pub fn check_geometry(&self, stream: &CudaStream, call: &Call) -> Result<()> {
        if stream.context().cu_device() != self.context.cu_device() {
            return Err(self.checker.refusal(vec![self.foreign_stream(stream)]));
        }
        let known = match self.known_limits.get() {
            Some(known) => known,
            None => self.learn_limits(stream)?,
        };
        if call.options.is_extended() {
            check_support(known, &call.options)?;
        }
        let geometry = call.geometry();
        let current;
        let mut limits = &known.limits;
        if geometry.dynamic_shared > 0 {
            // The user can change this limit at any time. From CUDA 13.2 on, an attribute of a launch
            // can lift it, and we do not see those of a raw launch.
            let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let dynamic_shared = if call.is_raw {
                u32::MAX
            } else {
                self.in_own_context(stream, || self.attribute(attribute))?
            };
            current = Limits { dynamic_shared, ..known.limits };
            limits = &current;
        }
        let findings = geometry.judge(limits);
        if findings.is_empty() { Ok(()) } else { Err(self.checker.refusal(findings)) }
    }

    /// Whether the driver may reject a launch that has passed `check_geometry`. We leave these
    /// launches to the driver, since a rule of ours could refuse one that it takes. For example, a
    /// stream of another context on the same device may be of a green context, which can run the kernel.
    #[inline]
    pub fn may_be_rejected(&self, stream: &CudaStream, call: &Call) -> bool {
        let Some(known) = self.known_limits.get() else { return true };
        let has_placeholder_block = known.limits.bounds.required_block.is_some()
            && <[u32; 3]>::from(call.config.block_dim) == PLACEHOLDER_BLOCK;
        known.has_hidden_demands
            || has_placeholder_block
            || call.options.is_extended()
            || call.options.is_cooperative
            || self.is_foreign(stream)
    }

    /// A refusal with the causes of `error`, or `error` itself where we find none.
    #[cold]
    pub fn explain(&self, error: DriverError, stream: &CudaStream, call: &Call) -> Error {
        if error.0 == CUresult::CUDA_ERROR_NOT_SUPPORTED && call.options != LaunchOptions::new() {
            let problem = format!(
                "the device or its driver does not support a launch with {}; update the driver, or \
                 leave that out of the `LaunchOptions`",
                call.options.describe()
            );
            return Error::Unsupported { problem };
        }
        // Anything else may be an earlier kernel's fault, and no reason to blame this launch.
        let is_rejection = matches!(
            error.0,
            CUresult::CUDA_ERROR_INVALID_VALUE
                | CUresult::CUDA_ERROR_INVALID_HANDLE
                | CUresult::CUDA_ERROR_INVALID_CONTEXT
                | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                | CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
        ) || error.0 as u32 == INVALID_CLUSTER_SIZE;
        if !is_rejection {
            return error.into();
        }
        let mut findings =
            self.in_own_context(stream, || self.causes(error, call)).unwrap_or_default();
        if self.is_foreign(stream) {
            findings.push(self.foreign_stream(stream));
        }
        if findings.is_empty() { error.into() } else { self.checker.refusal(findings) }
    }

    #[cold]
    fn foreign_stream(&self, stream: &CudaStream) -> Finding {
        let (theirs, ours) = (stream.context().ordinal(), self.context.ordinal());
        let message = format!(
            "the stream and the kernel belong to different contexts: the stream's is on device \
             {theirs}, and the kernel's on device {ours}"
        );
        let help = "load the module in the stream's context".to_owned();
        Finding::new(Rule::ForeignStream, message).with_help(help)
    }

    fn causes(&self, error: DriverError, call: &Call) -> Result<Vec<Finding>, DriverError> {
        let (geometry, mut limits) = (call.geometry(), self.limits()?);
        limits.bounds.cluster = self.required_cluster().likeliest();
        let mut findings = geometry.explain(&limits);
        let cluster = geometry.cluster.or(limits.bounds.cluster);
        let is_about_cluster = error.0 as u32 == INVALID_CLUSTER_SIZE
            || (error.0 == CUresult::CUDA_ERROR_INVALID_VALUE
                && (cluster.is_some() || self.runs_only_in_clusters()));
        if findings.is_empty() && is_about_cluster {
            findings.push(rejected_cluster(cluster));
        }
        if error.0 == CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE {
            let [x, y, z] = geometry.block;
            let (threads, shared) =
                (x.saturating_mul(y).saturating_mul(z), geometry.dynamic_shared as usize);
            let blocks_per_processor = self
                .function
                .occupancy_max_active_blocks_per_multiprocessor(threads, shared, None)
                .unwrap_or(0);
            let processors = self.device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            let resident_blocks = u64::from(blocks_per_processor) * u64::from(processors);
            findings.push(geometry.not_resident(resident_blocks));
        }
        Ok(findings)
    }

    #[cold]
    fn learn_limits(&self, stream: &CudaStream) -> Result<&KnownLimits, DriverError> {
        let known = self.in_own_context(stream, || {
            let (mut limits, cluster) = (self.limits()?, self.required_cluster());
            limits.bounds.cluster = cluster.certain();
            let has_hidden_demands = !self.checker.signature().shows_bounds()
                || limits.bounds.grid_counts_clusters
                || cluster.likeliest().is_some()
                || self.runs_only_in_clusters();
            let device_has_clusters =
                self.device_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? >= 9;
            Ok(KnownLimits { limits, has_hidden_demands, device_has_clusters })
        })?;
        Ok(self.known_limits.get_or_init(|| known))
    }

    fn limits(&self) -> Result<Limits, DriverError> {
        let device = |attribute| self.device_attribute(attribute);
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
            device_threads: device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            function_threads: self.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers_per_thread: self.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            registers_per_block: device(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            static_shared: self.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            dynamic_shared: self.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            device_shared: device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            bounds: self.checker.signature().bounds(),
        })
    }

    fn required_cluster(&self) -> RequiredCluster {
        let loaded = match REQUIRED_CLUSTER.map(|number| self.cluster_attribute(number)) {
            [Some(x @ 1..), Some(y @ 1..), Some(z @ 1..)] => Some([x, y, z]),
            _ => None,
        };
        RequiredCluster { declared: self.checker.signature().bounds().cluster, loaded }
    }

    fn runs_only_in_clusters(&self) -> bool {
        self.cluster_attribute(CLUSTER_MUST_BE_SET).is_some_and(|value| value != 0)
    }

    /// `None` where cudarc's bindings or the driver are too old for clusters.
    fn cluster_attribute(&self, number: u32) -> Option<u32> {
        if number >= CU_FUNC_ATTRIBUTE_MAX as u32 {
            return None;
        }
        // SAFETY: the enum is `repr(u32)` and has a variant for every number below its `MAX`, as
        // `number` is.
        self.attribute(unsafe { std::mem::transmute::<u32, CUfunction_attribute>(number) }).ok()
    }

    /// Runs `query` with the kernel's context current, and then the stream's again.
    fn in_own_context<T>(
        &self,
        stream: &CudaStream,
        query: impl FnOnce() -> Result<T, DriverError>,
    ) -> Result<T, DriverError> {
        if !self.is_foreign(stream) {
            return query();
        }
        make_current(&self.context)?;
        let answer = query();
        make_current(stream.context())?;
        answer
    }

    #[inline]
    fn is_foreign(&self, stream: &CudaStream) -> bool {
        stream.context().cu_ctx() != self.context.cu_ctx()
    }

    // cudarc's own two getters would take an error that is waiting in the context for someone else.
    fn attribute(&self, attribute: CUfunction_attribute) -> Result<u32, DriverError> {
        // SAFETY: `self.function` keeps its module loaded, so the handle is valid.
        unsafe { result::function::get_function_attribute(self.function.cu_function(), attribute) }
            .map(i32::cast_unsigned)
    }

    fn device_attribute(&self, attribute: CUdevice_attribute) -> Result<u32, DriverError> {
        // SAFETY: the device handle comes from a context that `self` keeps alive.
        unsafe { result::device::get_attribute(self.context.cu_device(), attribute) }
            .map(i32::cast_unsigned)
    }
}

fn check_support(known: &KnownLimits, options: &LaunchOptions) -> Result<()> {
    let problem = if newer::functions().launch_extended.is_none() {
        "a cluster, a priority and a programmatic dependent launch each need a driver for CUDA 11.8 \
         or later; update the driver, or launch without them"
    } else if !known.device_has_clusters
        && options.cluster.is_some_and(|cluster| cluster != [1, 1, 1])
    {
        "clusters need a device of compute capability 9.0 or more; launch without one on this device"
    } else {
        return Ok(());
    };
    Err(Error::Unsupported { problem: problem.to_owned() })
}
