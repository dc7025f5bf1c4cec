//! The three calls that launch a kernel.

use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::sys::CUlaunchConfig;
use cudarc::driver::sys::CUresult::{self, *};

use super::call;
use crate::Result;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

/// One pointer for each of a kernel's parameters.
type Parameters = *const *const u8;

/// All that a launch has told the driver.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The mangled name.
    pub kernel: String,
    pub device: usize,
    /// The `CUstream`, as it was passed.
    pub stream: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_memory: u32,
    /// The bytes of each parameter, as many as the kernel declares.
    pub parameters: Vec<Vec<u8>>,
    pub cluster: Option<[u32; 3]>,
    pub priority: Option<i32>,
    pub is_cooperative: bool,
    /// Whether it may overlap the kernel before it. It is ordered after that kernel all the same.
    pub is_programmatic: bool,
}

impl Launch {
    /// The launch that `config` describes, so far without a kernel.
    ///
    /// # Safety
    ///
    /// `config` points to as many attributes as it counts, each with the value that its id names.
    pub(super) unsafe fn from_config(config: &CUlaunchConfig) -> Result<Self> {
        let mut launch = Self {
            stream: config.hStream.addr(),
            grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
            block: [config.blockDimX, config.blockDimY, config.blockDimZ],
            shared_memory: config.sharedMemBytes,
            ..Self::default()
        };
        for at in 0..config.numAttrs as usize {
            // SAFETY: `at` is below the count, and each arm reads the member that the id names.
            unsafe {
                let attribute = &*config.attrs.add(at);
                let value = &attribute.value;
                match attribute.id {
                    CU_LAUNCH_ATTRIBUTE_IGNORE => {}
                    CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                        launch.is_cooperative = value.cooperative != 0
                    }
                    CU_LAUNCH_ATTRIBUTE_PRIORITY => launch.priority = Some(value.priority),
                    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                        let cluster = value.clusterDim;
                        launch.cluster = Some([cluster.x, cluster.y, cluster.z]);
                    }
                    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => {
                        launch.is_programmatic = value.programmaticStreamSerializationAllowed != 0;
                    }
                    _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
                }
            }
        }
        Ok(launch)
    }
}

impl Machine {
    /// Checks the geometry of `launch`, and gives it its kernel and a copy of its parameters.
    ///
    /// # Safety
    ///
    /// `parameters` has a pointer for each parameter of the function, to at least its size.
    pub(super) unsafe fn finish_launch(
        &self,
        handle: Handle,
        mut launch: Launch,
        parameters: Parameters,
    ) -> Result<Launch> {
        let function = self.functions.get(handle)?;
        self.check_geometry(function, &launch)?;
        launch.kernel = function.entry.name.clone();
        launch.device = self.device_of(self.modules.get(function.module)?.context)?;
        for (at, parameter) in function.entry.parameters.iter().enumerate() {
            // SAFETY: the caller passes a pointer to at least this many bytes for this parameter.
            let bytes = unsafe { std::slice::from_raw_parts(*parameters.add(at), parameter.len()) };
            launch.parameters.push(bytes.to_vec());
        }
        Ok(launch)
    }

    /// # Safety
    ///
    /// As for [`finish_launch`](Self::finish_launch).
    unsafe fn launch(
        &mut self,
        function: Handle,
        launch: Launch,
        parameters: Parameters,
    ) -> Result {
        let stream = self.resolve_stream(launch.stream)?;
        let module = self.modules.get(self.functions.get(function)?.module)?;
        if module.context != self.streams.get(stream)?.context {
            return Err(self.spoil(stream, CUDA_ERROR_INVALID_HANDLE));
        }
        // SAFETY: the caller passes a pointer for each parameter of `function`, to at least its size.
        let completed = unsafe { self.finish_launch(function, launch, parameters) };
        let launch = completed.map_err(|error| self.spoil(stream, error))?;
        self.submit(stream, Work::Kernel { function, launch: launch.clone() })?;
        self.launches.push(launch);
        Ok(())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_memory: u32,
    stream: Handle,
    parameters: Parameters,
) -> CUresult {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let launch = Launch { stream, grid, block, shared_memory, ..Launch::default() };
    // SAFETY: the driver's API demands a pointer for each of the kernel's parameters, to all its bytes.
    call("cuLaunchKernel", |machine| unsafe { machine.launch(function, launch, parameters) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchCooperativeKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_memory: u32,
    stream: Handle,
    parameters: Parameters,
) -> CUresult {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let is_cooperative = true;
    let launch = Launch { stream, grid, block, shared_memory, is_cooperative, ..Launch::default() };
    call("cuLaunchCooperativeKernel", |machine| {
        // SAFETY: the driver's API demands a pointer for each of the kernel's parameters, to all its bytes.
        unsafe { machine.launch(function, launch, parameters) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &CUlaunchConfig,
    function: Handle,
    parameters: Parameters,
) -> CUresult {
    call("cuLaunchKernelEx", |machine| {
        // SAFETY: the caller passes the attributes that it counts, and the kernel's parameters.
        unsafe { machine.launch(function, Launch::from_config(config)?, parameters) }
    })
}
