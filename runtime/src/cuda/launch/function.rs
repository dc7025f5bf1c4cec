//! A loaded function: which launches it takes, and why the driver has rejected one.
//!
//! A launch that the driver rejects spoils a capture, so we judge the grid, the block, the cluster
//! and the shared memory first, and refuse only what every driver would reject. The driver has the
//! last word on a launch with options, in clusters, of a binary that we cannot read, or on a stream
//! of another context. During a capture, such a launch is first made in a capture of our own, which
//! is thrown away, so that a rejection spoils only that one.

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DriverError};

use super::call::Call;
use super::options::LaunchOptions;
use crate::check::Checker;
use crate::check::geometry::{Limits, PLACEHOLDER_BLOCK, rejected_cluster};
use crate::cuda::driver::context::make_current;
use crate::cuda::driver::extended::INVALID_CLUSTER_SIZE;
use crate::cuda::driver::introspection::{
    device_attribute, function_attribute, numbered_attribute,
};
use crate::cuda::driver::newer;
use crate::error::{Error, Result};
use crate::image::{LaunchBounds, Signature};
use crate::report::{Finding, Rule};

// cudarc names these function attributes only from CUDA 11.8 on.
const CLUSTER_MUST_BE_SET: u32 = 10;
const REQUIRED_CLUSTER: [u32; 3] = [11, 12, 13];

pub(super) struct Function {
    pub context: Arc<CudaContext>,
    pub loaded: CudaFunction,
    /// From the PTX or the cubin that we read, if that shows them. It may be of another architecture
    /// than what runs.
    declared: Option<LaunchBounds>,
    known_limits: OnceLock<KnownLimits>,
}

/// What the driver said of a kernel at its first launch.
struct KnownLimits {
    limits: Limits,
    /// Whether the driver may ask more of a launch than `limits` shows.
    has_hidden_demands: bool,
    device_has_clusters: bool,
}

impl Function {
    pub fn new(context: Arc<CudaContext>, loaded: CudaFunction, signature: &Signature) -> Self {
        let declared = signature.shows_bounds().then(|| signature.bounds());
        Self { context, loaded, declared, known_limits: OnceLock::new() }
    }

    /// Refuses a call that every driver would reject, and returns whether this one
    /// [may reject](Self::may_reject) it all the same. The stream's context is current, and stays so.
    #[inline(always)]
    pub fn check(&self, call: &Call, checker: &Checker) -> Result<bool> {
        if self.surely_takes(call) {
            debug_assert!(self.judge(call)?.is_empty());
            return Ok(false);
        }
        self.check_closely(call, checker)
    }

    /// Whether the call asks for nothing but a grid and a block, and those are within known limits.
    #[inline(always)]
    fn surely_takes(&self, call: &Call) -> bool {
        let Some(known) = self.known_limits.get() else { return false };
        !known.has_hidden_demands
            && call.options.is_plain()
            && call.config.shared_mem_bytes == 0
            && !self.is_foreign(call.stream)
            && call.geometry().plainly_fits(&known.limits)
    }

    #[cold]
    fn check_closely(&self, call: &Call, checker: &Checker) -> Result<bool> {
        // These findings are all fatal, so no policy lets the launch go on.
        checker.act_on(self.judge(call)?)?;
        Ok(self.may_reject(call))
    }

    /// The faults for which every driver would reject the call.
    fn judge(&self, call: &Call) -> Result<Vec<Finding>> {
        if call.stream.context().cu_device() != self.context.cu_device() {
            return Ok(vec![self.foreign_stream(call.stream)]);
        }
        let known = match self.known_limits.get() {
            Some(known) => known,
            None => self.learn_limits(call.stream)?,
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
            let ask = || {
                function_attribute(&self.loaded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
            };
            let dynamic_shared =
                if call.is_raw { u32::MAX } else { self.in_own_context(call.stream, ask)? };
            current = Limits { dynamic_shared, ..known.limits };
            limits = &current;
        }
        Ok(geometry.judge(limits))
    }

    /// Whether the driver may reject a launch that has passed `judge`. We leave these
    /// launches to the driver, since a rule of ours could refuse one that it takes. For example, a
    /// stream of another context on the same device may be of a green context, which can run the kernel.
    fn may_reject(&self, call: &Call) -> bool {
        let Some(known) = self.known_limits.get() else { return true };
        let has_placeholder_block = known.limits.bounds.required_block.is_some()
            && <[u32; 3]>::from(call.config.block_dim) == PLACEHOLDER_BLOCK;
        known.has_hidden_demands
            || has_placeholder_block
            || !call.options.is_plain()
            || self.is_foreign(call.stream)
    }

    /// A refusal with the causes of `error`, or `error` itself where we find none.
    #[cold]
    pub fn explain(&self, error: DriverError, call: &Call, checker: &Checker) -> Error {
        if error.0 == CUresult::CUDA_ERROR_NOT_SUPPORTED && !call.options.is_plain() {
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
            self.in_own_context(call.stream, || self.causes(error, call)).unwrap_or_default();
        if self.is_foreign(call.stream) {
            findings.push(self.foreign_stream(call.stream));
        }
        checker.act_on(findings).err().unwrap_or(error.into())
    }

    #[cold]
    fn foreign_stream(&self, stream: &CudaStream) -> Finding {
        let (theirs, ours) = (stream.context().ordinal(), self.context.ordinal());
        let message = format!(
            "the stream and the kernel belong to different contexts: the stream's is on device \
             {theirs}, and the kernel's on device {ours}"
        );
        Finding::new(Rule::ForeignStream, message, "load the module in the stream's context")
    }

    fn causes(&self, error: DriverError, call: &Call) -> Result<Vec<Finding>, DriverError> {
        let (geometry, mut limits) = (call.geometry(), self.limits()?);
        limits.bounds.cluster = self.loaded_cluster().or(limits.bounds.cluster);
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
                .loaded
                .occupancy_max_active_blocks_per_multiprocessor(threads, shared, None)
                .unwrap_or(0);
            let processors =
                device_attribute(&self.context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            let resident_blocks = u64::from(blocks_per_processor) * u64::from(processors);
            findings.push(geometry.not_resident(resident_blocks));
        }
        Ok(findings)
    }

    #[cold]
    fn learn_limits(&self, stream: &CudaStream) -> Result<&KnownLimits, DriverError> {
        let known = self.in_own_context(stream, || {
            let (mut limits, cluster) = (self.limits()?, self.loaded_cluster());
            let has_hidden_demands = self.declared.is_none()
                || limits.bounds.grid_counts_clusters
                || cluster.or(limits.bounds.cluster).is_some()
                || self.runs_only_in_clusters();
            // A launch is refused only for a cluster on which the two sources agree.
            limits.bounds.cluster.take_if(|declared| Some(*declared) != cluster);
            let device_has_clusters =
                device_attribute(&self.context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? >= 9;
            Ok(KnownLimits { limits, has_hidden_demands, device_has_clusters })
        })?;
        Ok(self.known_limits.get_or_init(|| known))
    }

    fn limits(&self) -> Result<Limits, DriverError> {
        let device = |attribute| device_attribute(&self.context, attribute);
        let function = |attribute| function_attribute(&self.loaded, attribute);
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
            function_threads: function(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers_per_thread: function(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            registers_per_block: device(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            static_shared: function(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            dynamic_shared: function(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            device_shared: device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            bounds: self.declared.unwrap_or_default(),
        })
    }

    /// The cluster that the loaded function requires. `set_attribute` can give it one at any time,
    /// and old bindings or an old driver show none.
    fn loaded_cluster(&self) -> Option<[u32; 3]> {
        match REQUIRED_CLUSTER.map(|number| self.cluster_attribute(number)) {
            [Some(x @ 1..), Some(y @ 1..), Some(z @ 1..)] => Some([x, y, z]),
            _ => None,
        }
    }

    fn runs_only_in_clusters(&self) -> bool {
        self.cluster_attribute(CLUSTER_MUST_BE_SET).is_some_and(|value| value != 0)
    }

    /// `None` where cudarc's bindings or the driver are too old for clusters.
    fn cluster_attribute(&self, number: u32) -> Option<u32> {
        function_attribute(&self.loaded, numbered_attribute(number)?).ok()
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
