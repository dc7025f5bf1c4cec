//! Calls that cudarc lacks, or has only under some of the features that a user may choose.
//!
//! We cannot see those features. So each such call has a stand-in here, and a glob import in an
//! inner scope shadows it wherever cudarc has the real one.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{
    self, CUfunction, CUjit_option, CUmodule, CUpointer_attribute, CUresult,
};
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, result};

use crate::error::{Error, Result};

/// Where cudarc links the library, it is present, or the program would not have started.
#[allow(dead_code)]
unsafe fn is_culib_present() -> bool {
    true
}

macro_rules! stand_ins {
    ($($name:ident($($parameter:ty),*);)*) => {$(
        #[allow(dead_code, non_snake_case)]
        unsafe fn $name($(_: $parameter),*) -> CUresult {
            CUresult::CUDA_ERROR_NOT_SUPPORTED
        }
    )*};
}

stand_ins! {
    cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
    cuFuncGetName(*mut *const c_char, CUfunction);
    cuModuleGetFunctionCount(*mut u32, CUmodule);
    cuModuleEnumerateFunctions(*mut CUfunction, u32, CUmodule);
}

/// `CudaContext::new`, with an error where that panics because there is no driver.
///
/// # Errors
///
/// If there is no driver, or no device with that ordinal.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    #[allow(unused_imports)]
    use sys::*;
    // SAFETY: loading the driver runs only its own initialisers.
    if !unsafe { is_culib_present() } {
        let problem = "the CUDA driver (libcuda) was not found; install NVIDIA's driver".to_owned();
        return Err(Error::Load { problem });
    }
    CudaContext::new(ordinal).map_err(|error| Error::Load {
        problem: format!(
            "CUDA device {ordinal} cannot be opened ({:?}); see `nvidia-smi`",
            error.0
        ),
    })
}

/// Whether the driver can describe a binary. cudarc panics on a symbol that an older one lacks.
fn is_introspective() -> bool {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().is_ok() && version >= 12040
}

/// The size of each parameter of a loaded function, where the driver can tell.
pub(super) fn parameter_sizes(function: &CudaFunction) -> Option<Vec<usize>> {
    #[allow(unused_imports)]
    use sys::*;
    let mut sizes = Vec::new();
    while is_introspective() {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is loaded, and the pointers are to locals.
        match unsafe {
            cuFuncGetParamInfo(function.cu_function(), sizes.len(), &mut offset, &mut size)
        } {
            CUresult::CUDA_SUCCESS => sizes.push(size),
            // Past the last parameter.
            CUresult::CUDA_ERROR_INVALID_VALUE => return Some(sizes),
            _ => break,
        }
    }
    None
}

/// A module loaded for a moment beside cudarc's, whose handle is private.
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
        // SAFETY: the image is whole, and the log is as long as the driver is told.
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
        // SAFETY: we loaded it, and nothing of it outlives `self`.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

/// Why the driver rejects `ptx`, in its own words. The context is current.
pub(super) fn jit_log(ptx: &str) -> String {
    let image = CString::new(ptx).unwrap_or_default();
    Probe::load(image.as_bytes_with_nul()).err().unwrap_or_default()
}

/// The kernels' names in a binary that passed `binary::check`, where the driver can tell. The
/// context is current.
pub(super) fn kernel_names(binary: &[u8]) -> Option<Vec<String>> {
    #[allow(unused_imports)]
    use sys::*;
    let probe = is_introspective().then(|| Probe::load(binary).ok())??;
    let mut count = 0;
    // SAFETY: the module is loaded, and the pointer is to a local.
    unsafe { cuModuleGetFunctionCount(&mut count, probe.0) }.result().ok()?;
    let mut functions = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        // SAFETY: there is room for `count` handles.
        unsafe { cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, probe.0) }
            .result()
            .ok()?;
    }
    let name = |function| {
        let mut name = ptr::null();
        // SAFETY: the function is the probe's, and the pointer is to a local.
        unsafe { cuFuncGetName(&mut name, function) }.result().ok()?;
        // SAFETY: the driver gave a C string that lives as long as the module.
        Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
    };
    functions.into_iter().map(name).collect()
}

/// A pointer's attribute of at most eight bytes, or 0 if the driver does not know the pointer. The
/// call for one attribute would fail then, which compute-sanitizer reports.
#[inline]
pub(crate) fn pointer_attribute(address: u64, mut attribute: CUpointer_attribute) -> u64 {
    let mut value = 0_u64;
    let mut values = [(&raw mut value).cast()];
    // SAFETY: the address is only looked up, and the attributes that we ask for fit `value`.
    let _ = unsafe { sys::cuPointerGetAttributes(1, &mut attribute, values.as_mut_ptr(), address) };
    value
}

#[inline]
pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    // SAFETY: the stream is alive.
    let status = || unsafe { result::stream::is_capturing(stream.cu_stream()) };
    // The default stream cannot be captured.
    Ok(!stream.cu_stream().is_null()
        && status()? != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Makes the stream's context current, unless the stream is being captured: a graph would keep the
/// host address of a copy for longer than it is borrowed.
#[inline]
pub(crate) fn begin_host_copy(stream: &CudaStream) -> Result<()> {
    stream.context().bind_to_thread()?;
    if !is_capturing(stream)? {
        return Ok(());
    }
    let problem = "a copy to or from the host cannot be captured in a graph; do it before or after";
    Err(Error::Copy { problem: problem.to_owned() })
}

/// Waits for the stream, whose context is current. cudarc's `synchronize` returns without waiting
/// if some thread has left an error in the context, and host memory would then still be in use.
#[inline]
pub(crate) fn wait(stream: &CudaStream) -> Result<()> {
    // SAFETY: the stream is alive.
    Ok(unsafe { result::stream::synchronize(stream.cu_stream()) }?)
}

/// Whether kernels of the current context can use `address`. That holds for all memory on the same
/// device, and for a peer's once access is enabled.
pub(super) fn is_reachable(address: u64) -> bool {
    let ask = |attribute| {
        let mut value = 0_u64;
        // SAFETY: the address is only looked up, and both attributes fit `value`.
        unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address) }
            .result()
            .map(|()| value)
    };
    // It is this call's failure that the driver documents as "no kernel here can access it".
    ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER).is_ok()
        && ask(CUpointer_attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS) != Ok(0)
}
