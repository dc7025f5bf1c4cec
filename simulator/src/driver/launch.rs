//! The three calls that launch a kernel.

use std::mem::MaybeUninit;

use cudarc::driver::sys::CUresult::*;

use super::exports;
use crate::Result;
use crate::machine::Machine;
use crate::queue::Work;
use crate::table::Handle;

/// One pointer for each of a kernel's parameters, or null.
type Pointers = *const *const u8;

/// Keys and their values, up to a key of 0. They can give all the parameters as one buffer.
type Extra = *const *const u8;
const BUFFER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// `CUlaunchConfig`, which cudarc has only from CUDA 11.8 on.
#[repr(C)]
pub(super) struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_memory: u32,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`. Its value is a union, of which only the part that `id` names is initialised.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    _padding: MaybeUninit<u32>,
    value: [MaybeUninit<u32>; 16],
}

// Values of `CUlaunchAttributeID`.
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
const PRIORITY: u32 = 8;
/// The empty one, and those about caches, scheduling and domains of memory, which change no result.
const HINTS: [u32; 7] = [0, 1, 3, 5, 9, 10, 14];

/// All that a launch has told the driver.
#[allow(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The mangled name.
    pub kernel: String,
    /// The name in the source.
    pub name: String,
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

impl Machine {
    /// The launch that `config` describes, so far without a kernel.
    ///
    /// # Safety
    ///
    /// `config` points to as many attributes as it counts, each with the value that its id names.
    pub(super) unsafe fn launch_of(&mut self, config: &Config) -> Result<Launch> {
        let Config { grid, block, shared_memory, stream, .. } = *config;
        let mut launch = Launch { stream, grid, block, shared_memory, ..Launch::default() };
        for at in 0..config.attribute_count as usize {
            // SAFETY: `at` is below the count.
            let attribute = unsafe { &*config.attributes.add(at) };
            // SAFETY: each arm reads only the numbers that its id names.
            let number = |at: usize| unsafe { attribute.value[at].assume_init() };
            match attribute.id {
                COOPERATIVE => launch.is_cooperative = number(0) != 0,
                CLUSTER_DIMENSION => launch.cluster = Some([0, 1, 2].map(number)),
                PROGRAMMATIC_STREAM_SERIALIZATION => launch.is_programmatic = number(0) != 0,
                PRIORITY => launch.priority = Some(number(0).cast_signed()),
                id if HINTS.contains(&id) => {}
                id => return Err(self.not_simulated(&format!("the launch attribute {id}"))),
            }
        }
        Ok(launch)
    }

    /// Checks the geometry of `launch`, and gives it its kernel and a copy of its parameters.
    ///
    /// # Safety
    ///
    /// `pointers` is null, or has a pointer for each parameter of the function, to at least its size.
    /// `extra` is as for [`buffer_in`].
    pub(super) unsafe fn finish_launch(
        &self,
        handle: Handle,
        mut launch: Launch,
        pointers: Pointers,
        extra: Extra,
    ) -> Result<Launch> {
        let function = self.functions.get(handle)?;
        self.check_geometry(function, &launch)?;
        launch.kernel = function.entry.name.clone();
        launch.name = function.entry.image.kernel_name(&launch.kernel);
        launch.device = self.device_of(self.modules.get(function.module)?.context)?;
        for (at, parameter) in function.entry.parameters.iter().enumerate() {
            let bytes = if pointers.is_null() {
                // SAFETY: the caller vouches for `extra`.
                let buffer = unsafe { buffer_in(extra) }.unwrap_or_default();
                buffer.get(parameter.clone()).ok_or(CUDA_ERROR_INVALID_VALUE)?
            } else {
                // SAFETY: the caller passes a pointer to at least this many bytes for this parameter.
                // Padding has some value, as the compiler cannot see through the forwarding library.
                unsafe { std::slice::from_raw_parts(*pointers.add(at), parameter.len()) }
            };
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
        pointers: Pointers,
        extra: Extra,
    ) -> Result {
        let stream = self.resolve_stream(launch.stream)?;
        let module = self.modules.get(self.functions.get(function)?.module)?;
        if module.context != self.streams.get(stream)?.context {
            return Err(self.spoil(stream, CUDA_ERROR_INVALID_HANDLE));
        }
        // SAFETY: the caller passes all the parameters of `function`.
        let completed = unsafe { self.finish_launch(function, launch, pointers, extra) };
        let launch = completed.map_err(|error| self.spoil(stream, error))?;
        self.submit(stream, Work::Kernel { function, launch: launch.clone() })?;
        if let Some(log) = &mut self.hooks.log {
            log.launches.push(launch);
        }
        Ok(())
    }
}

/// The buffer of parameters that `extra` gives, if it gives one.
///
/// # Safety
///
/// `extra` is null, or ends in a key of 0. A buffer in it has as many bytes as it says.
unsafe fn buffer_in<'a>(extra: Extra) -> Option<&'a [u8]> {
    if extra.is_null() {
        return None;
    }
    // SAFETY: the walk stops at the key of 0, each other key has a value, and a size is a `usize`.
    unsafe {
        let keys = (0..).map(|pair| extra.add(2 * pair)).take_while(|key| !key.read().is_null());
        let value = |wanted| Some(*keys.clone().find(|key| key.read().addr() == wanted)?.add(1));
        Some(std::slice::from_raw_parts(value(BUFFER)?, value(BUFFER_SIZE)?.cast::<usize>().read()))
    }
}

exports!(
    unsafe fn cuLaunchKernel(
        &mut self,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_memory: u32,
        stream: Handle,
        pointers: Pointers,
        extra: Extra,
    ) -> Result {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = Launch { stream, grid, block, shared_memory, ..Launch::default() };
        // SAFETY: the caller passes all of the kernel's parameters, in one of the two ways.
        unsafe { self.launch(function, launch, pointers, extra) }
    }

    unsafe fn cuLaunchCooperativeKernel(
        &mut self,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_memory: u32,
        stream: Handle,
        pointers: Pointers,
    ) -> Result {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let mut launch = Launch { stream, grid, block, shared_memory, ..Launch::default() };
        launch.is_cooperative = true;
        // SAFETY: the caller passes a pointer for each of the kernel's parameters, to all its bytes.
        unsafe { self.launch(function, launch, pointers, std::ptr::null()) }
    }

    unsafe fn cuLaunchKernelEx(
        &mut self,
        config: &Config,
        function: Handle,
        pointers: Pointers,
        extra: Extra,
    ) -> Result {
        // SAFETY: the caller passes the attributes that it counts, and the kernel's parameters.
        unsafe {
            let launch = self.launch_of(config)?;
            self.launch(function, launch, pointers, extra)
        }
    }
);
