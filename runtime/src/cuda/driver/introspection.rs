//! What the driver can tell of a device, a module and its functions.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUfunction_attribute, CUjit_option, CUmodule, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, DriverError, result};

use super::capture::BesideCaptures;
use super::newer;

/// The size of each parameter of a loaded function, where the driver can tell.
///
/// Before CUDA 13.2 the driver shows where the parameters end only by failing, which compute-sanitizer
/// reports as the program's error. So there we ask for no more than `count_as_read`, if that is known.
pub(crate) fn parameter_sizes(
    function: &CudaFunction,
    count_as_read: Option<usize>,
) -> Option<Vec<usize>> {
    let parameter_info = newer::functions().parameter_info?;
    let mut sizes = Vec::new();
    for index in 0..parameter_count(function).or(count_as_read).unwrap_or(usize::MAX) {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: `function` keeps its module loaded, and the driver writes one `usize` to each local.
        match unsafe { parameter_info(function.cu_function(), index, &mut offset, &mut size) } {
            CUresult::CUDA_SUCCESS => sizes.push(size),
            // Past the last parameter.
            CUresult::CUDA_ERROR_INVALID_VALUE => break,
            _ => return None,
        }
    }
    Some(sizes)
}

fn parameter_count(function: &CudaFunction) -> Option<usize> {
    let (count_parameters, mut count) = (newer::functions().count_parameters?, 0);
    // SAFETY: `function` keeps its module loaded, and the driver writes one `usize` to `count`.
    unsafe { count_parameters(function.cu_function(), &mut count) }.result().ok()?;
    Some(count)
}

/// The architecture of the PTX that a loaded function was compiled from: 80 for `compute_80`.
pub(crate) fn source_sm(function: &CudaFunction) -> Option<u32> {
    function_attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION).ok()
}

// cudarc's own two getters would take an error that is waiting in the context for someone else.
pub(crate) fn function_attribute(
    function: &CudaFunction,
    attribute: CUfunction_attribute,
) -> Result<u32, DriverError> {
    // SAFETY: `function` keeps its module loaded, so the handle is valid.
    unsafe { result::function::get_function_attribute(function.cu_function(), attribute) }
        .map(i32::cast_unsigned)
}

/// The attribute of a function that has this number, unless cudarc's bindings are too old for it.
#[inline]
pub(crate) fn numbered_attribute(number: u32) -> Option<CUfunction_attribute> {
    // SAFETY: the enum is `repr(u32)` and has a variant for every number below its `MAX`.
    (number < CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX as u32)
        .then(|| unsafe { std::mem::transmute::<u32, CUfunction_attribute>(number) })
}

#[inline]
pub(crate) fn device_attribute(
    context: &CudaContext,
    attribute: sys::CUdevice_attribute,
) -> Result<u32, DriverError> {
    // SAFETY: the device handle comes from a context that is borrowed.
    unsafe { result::device::get_attribute(context.cu_device(), attribute) }.map(i32::cast_unsigned)
}

/// A second copy of a module, loaded for a moment, since cudarc keeps its own handle private.
struct Probe(CUmodule);

impl Probe {
    /// The module, or the JIT compiler's complaints. `image` is NUL-terminated PTX or a whole binary.
    fn load(image: &[u8]) -> Result<Self, String> {
        let (mut module, mut log) = (ptr::null_mut(), vec![0_u8; 8192]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the driver reads to the image's NUL or to the end that its headers give, and both
        // callers pass an image that has been checked for that. The log has the length that is passed.
        let loaded = unsafe {
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.result().map(|()| Self(module)).map_err(|_| log.into_owned())
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let _beside = BesideCaptures::begin();
        // SAFETY: `load` loaded the module, and no function or name of it is kept beyond `self`.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

/// Why the driver rejects `ptx`, in its own words. The context is current.
pub(crate) fn jit_log(ptx: &str) -> String {
    let image = CString::new(ptx).unwrap_or_default();
    Probe::load(image.as_bytes_with_nul()).err().unwrap_or_default()
}

/// The kernels' names in a binary that the driver has loaded once, where the driver can tell. The
/// context is current.
pub(crate) fn kernel_names(binary: &[u8]) -> Option<Vec<String>> {
    let functions = newer::functions();
    let (count_functions, list_functions, function_name) =
        (functions.count_functions?, functions.list_functions?, functions.function_name?);
    let probe = Probe::load(binary).ok()?;
    let mut count = 0;
    // SAFETY: `probe` keeps the module loaded, and the driver writes one `u32` to `count`.
    unsafe { count_functions(&mut count, probe.0) }.result().ok()?;
    let mut functions = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        // SAFETY: `probe` keeps the module loaded, and `functions` has room for `count` handles.
        unsafe { list_functions(functions.as_mut_ptr(), count, probe.0) }.result().ok()?;
    }
    let name = |function| {
        let mut name = ptr::null();
        // SAFETY: `probe` keeps the function loaded, and the driver writes one pointer to `name`.
        unsafe { function_name(&mut name, function) }.result().ok()?;
        // SAFETY: the driver gave a C string that lives as long as the module.
        Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
    };
    functions.into_iter().map(name).collect()
}
